#include "server/patience.h"

#include "base/clock.h"
#include "base/mem.h"
#include "server/ticker.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>

#define TICK_MS 500

struct patience_timer {
    struct patience_timer *next;
    int socket;
    _Atomic int64_t deadline_us;
};

struct patience {
    struct ticker *ticker;
    pthread_mutex_t mutex;
    struct patience_timer *timers;
};

static void hang_up_on_late(void *context)
{
    struct patience *patience = context;
    int64_t now_us = clock_monotonic_us();
    pthread_mutex_lock(&patience->mutex);
    for (struct patience_timer *timer = patience->timers; timer != NULL; timer = timer->next) {
        if (timer->deadline_us <= now_us) {
            (void)shutdown(timer->socket, SHUT_RDWR);
        }
    }
    pthread_mutex_unlock(&patience->mutex);
}

struct patience *patience_start(struct error *err)
{
    struct patience *patience = mem_zeroed(1, sizeof *patience);
    pthread_mutex_init(&patience->mutex, NULL);
    patience->ticker = ticker_start(TICK_MS, hang_up_on_late, patience, err);
    if (patience->ticker == NULL) {
        patience_stop(patience);
        return NULL;
    }
    return patience;
}

void patience_stop(struct patience *patience)
{
    if (patience != NULL) {
        ticker_stop(patience->ticker);
        pthread_mutex_destroy(&patience->mutex);
        free(patience);
    }
}

struct patience_timer *patience_add(struct patience *patience, int socket)
{
    struct patience_timer *timer = mem_zeroed(1, sizeof *timer);
    timer->socket = socket;
    timer->deadline_us = INT64_MAX;
    pthread_mutex_lock(&patience->mutex);
    timer->next = patience->timers;
    patience->timers = timer;
    pthread_mutex_unlock(&patience->mutex);
    return timer;
}

void patience_remove(struct patience *patience, struct patience_timer *timer)
{
    pthread_mutex_lock(&patience->mutex);
    struct patience_timer **link = &patience->timers;
    while (*link != timer) {
        link = &(*link)->next;
    }
    *link = timer->next;
    pthread_mutex_unlock(&patience->mutex);
    free(timer);
}

void patience_set(struct patience_timer *timer, int64_t deadline_us)
{
    timer->deadline_us = deadline_us;
}
