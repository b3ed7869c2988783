#include "db/postgres/cancel.h"

#include "base/mem.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

struct postgres_cancel {
    PGcancel *handle;
    atomic_int users; /* Its owner, and the thread of a request, which can outlive it. */
};

struct postgres_cancel *postgres_cancel_new(struct sql *db)
{
    struct postgres_cancel *cancel = mem_zeroed(1, sizeof *cancel);
    cancel->handle = PQgetCancel(postgres_handle(db));
    cancel->users = 1;
    return cancel;
}

void postgres_cancel_free(struct postgres_cancel *cancel)
{
    if (atomic_fetch_sub(&cancel->users, 1) == 1) {
        PQfreeCancel(cancel->handle);
        free(cancel);
    }
}

static void *send_request(void *context)
{
    struct postgres_cancel *cancel = context;
    char ignored[256];
    (void)PQcancel(cancel->handle, ignored, sizeof ignored);
    postgres_cancel_free(cancel);
    return NULL;
}

void postgres_cancel_request(struct postgres_cancel *cancel)
{
    int idle = 1;
    if (!atomic_compare_exchange_strong(&cancel->users, &idle, 2)) {
        return;
    }
    pthread_t thread;
    if (pthread_create(&thread, NULL, send_request, cancel) != 0) {
        cancel->users = 1;
        return;
    }
    struct timespec deadline;
    (void)clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    if (pthread_timedjoin_np(thread, NULL, &deadline) != 0) {
        pthread_detach(thread);
    }
}
