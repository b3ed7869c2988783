#include "server/request_deadline.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/ticker.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>

#define TICK_MS 500

struct request_deadline_timer {
    struct request_deadline_timer *next;
    int socket;
    _Atomic int64_t deadline_us;
};

struct request_deadline {
    struct ticker *ticker;
    pthread_mutex_t mutex;
    struct request_deadline_timer *timers;
};

static void hang_up_on_late(void *context)
{
    struct request_deadline *deadlines = context;
    int64_t now_us = clock_monotonic_us();
    pthread_mutex_lock(&deadlines->mutex);
    for (struct request_deadline_timer *timer = deadlines->timers; timer != NULL;
         timer = timer->next) {
        if (timer->deadline_us <= now_us) {
            (void)shutdown(timer->socket, SHUT_RDWR);
        }
    }
    pthread_mutex_unlock(&deadlines->mutex);
}

struct request_deadline *request_deadline_start(struct error *err)
{
    struct request_deadline *deadlines = mem_zeroed(1, sizeof *deadlines);
    pthread_mutex_init(&deadlines->mutex, NULL);
    deadlines->ticker = ticker_start(TICK_MS, hang_up_on_late, deadlines, err);
    if (deadlines->ticker == NULL) {
        request_deadline_stop(deadlines);
        return NULL;
    }
    return deadlines;
}

void request_deadline_stop(struct request_deadline *deadlines)
{
    if (deadlines != NULL) {
        ticker_stop(deadlines->ticker);
        pthread_mutex_destroy(&deadlines->mutex);
        free(deadlines);
    }
}

struct request_deadline_timer *request_deadline_add(struct request_deadline *deadlines, int socket)
{
    struct request_deadline_timer *timer = mem_zeroed(1, sizeof *timer);
    timer->socket = socket;
    timer->deadline_us = INT64_MAX;
    pthread_mutex_lock(&deadlines->mutex);
    timer->next = deadlines->timers;
    deadlines->timers = timer;
    pthread_mutex_unlock(&deadlines->mutex);
    return timer;
}

void request_deadline_remove(struct request_deadline *deadlines,
                             struct request_deadline_timer *timer)
{
    pthread_mutex_lock(&deadlines->mutex);
    struct request_deadline_timer **link = &deadlines->timers;
    while (*link != timer) {
        link = &(*link)->next;
    }
    *link = timer->next;
    pthread_mutex_unlock(&deadlines->mutex);
    free(timer);
}

void request_deadline_set(struct request_deadline_timer *timer, int64_t deadline_us)
{
    timer->deadline_us = deadline_us;
}
