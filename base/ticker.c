#include "base/ticker.h"

#include "base/mem.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct ticker {
    int rest_ms;
    void (*tick)(void *context);
    void *context;
    int stop_fd;
    pthread_t thread;
};

static void *keep_ticking(void *context)
{
    const struct ticker *ticker = context;
    struct pollfd stop = {.fd = ticker->stop_fd, .events = POLLIN};
    while (poll(&stop, 1, ticker->rest_ms) <= 0) {
        ticker->tick(ticker->context);
    }
    return NULL;
}

struct ticker *ticker_start(int rest_ms, void (*tick)(void *context), void *context,
                            struct error *err)
{
    struct ticker *ticker = mem_alloc(sizeof *ticker);
    *ticker = (struct ticker){rest_ms, tick, context, .stop_fd = eventfd(0, EFD_CLOEXEC)};
    if (ticker->stop_fd >= 0 && pthread_create(&ticker->thread, NULL, keep_ticking, ticker) == 0) {
        return ticker;
    }
    error_record(err, ERROR_UNAVAILABLE, "cannot start a thread");
    if (ticker->stop_fd >= 0) {
        close(ticker->stop_fd);
    }
    free(ticker);
    return NULL;
}

void ticker_stop(struct ticker *ticker)
{
    if (ticker != NULL) {
        eventfd_write(ticker->stop_fd, 1);
        pthread_join(ticker->thread, NULL);
        close(ticker->stop_fd);
        free(ticker);
    }
}
