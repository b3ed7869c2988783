/* The router's queues: adding them, flushing them, and waiting for room. */
#include "capture/router_state.h"

#include "base/clock.h"
#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

/* About the processor time that a send costs for each queue, in all processes together. Sends that
 * came faster would only wait for each other further on. */
#define GAP_PER_QUEUE_US 800
#define GAPLESS_QUEUES 2

struct router *router_new(const struct router_options *options)
{
    struct router *router = mem_zeroed(1, sizeof *router);
    router->options = *options;
    pthread_mutex_init(&router->encoders_mutex, NULL);
    if (options->frame_limit == 0) {
        router->options.frame_limit = FRAME_MAX_SIZE;
    }
    return router;
}

void router_free(struct router *router)
{
    if (!router) {
        return;
    }
    for (size_t i = 0; i < router->encoder_count; i++) {
        queue_encoder_free(router->encoders[i]);
    }
    free(router->encoders);
    pthread_mutex_destroy(&router->encoders_mutex);
    free(router->destinations);
    router_barrier_close(&router->barrier);
    arena_free(&router->routes_memory);
    free(router);
}

/* `encoder_count` if the queue is not fed. */
static size_t encoder_index(const struct router *router, const char *name)
{
    size_t i = 0;
    while (i < router->encoder_count && strcmp(router->encoders[i]->name, name) != 0) {
        i++;
    }
    return i;
}

struct queue_encoder *router_encoder_named(const struct router *router, const char *name)
{
    size_t i = encoder_index(router, name);
    return i < router->encoder_count ? router->encoders[i] : NULL;
}

bool router_add_queue(struct router *router, const char *name, struct queue *queue,
                      struct error *err)
{
    struct queue_encoder *output =
        queue_encoder_open(name, queue, router->options.frame_limit, err);
    if (!output) {
        return false;
    }
    pthread_mutex_lock(&router->encoders_mutex);
    router->encoders = mem_grow(router->encoders, &router->encoder_capacity,
                                router->encoder_count + 1, sizeof(struct queue_encoder *));
    router->encoders[router->encoder_count++] = output;
    pthread_mutex_unlock(&router->encoders_mutex);
    router_forget_destinations(router);
    return true;
}

void router_remove_queue(struct router *router, const char *name)
{
    size_t i = encoder_index(router, name);
    if (i < router->encoder_count) {
        struct queue_encoder *output = router->encoders[i];
        pthread_mutex_lock(&router->encoders_mutex);
        router->encoders[i] = router->encoders[--router->encoder_count];
        pthread_mutex_unlock(&router->encoders_mutex);
        queue_encoder_free(output);
        router_forget_destinations(router);
    }
}

void router_set_limit(struct router *router, const char *name, int64_t bytes)
{
    struct queue_encoder *output = router_encoder_named(router, name);
    if (output && output->limit_bytes != bytes) {
        output->limit_bytes = bytes;
        output->said_full = false;
    }
}

/* Takes the step on every queue, also after one has failed, and reports the first failure. */
static bool each_encoder(struct router *router,
                         bool (*step)(struct queue_encoder *, struct error *), struct error *err)
{
    bool ok = true;
    struct error later;
    for (size_t i = 0; i < router->encoder_count; i++) {
        ok = step(router->encoders[i], ok ? err : &later) && ok;
    }
    return ok;
}

bool router_send(struct router *router, struct error *err)
{
    if (router->send_at_us != 0) {
        router->sent_us = clock_monotonic_us();
    }
    router->send_at_us = 0;
    return each_encoder(router, queue_encoder_cut, err);
}

int64_t router_send_due_us(const struct router *router)
{
    int64_t gap_us = ((int64_t)router->encoder_count - GAPLESS_QUEUES) * GAP_PER_QUEUE_US;
    return router->send_at_us != 0 ? router->sent_us + gap_us : 0;
}

bool router_flush(struct router *router, struct error *err)
{
    /* An appender keeps its failure, so draining reports whatever sending has met. */
    (void)router_send(router, err);
    return each_encoder(router, queue_encoder_drain, err);
}

bool router_has_room(struct router *router, bool *room, struct error *err)
{
    *room = true;
    for (size_t i = 0; i < router->encoder_count && *room; i++) {
        struct queue_encoder *output = router->encoders[i];
        /* A queue that is ahead cannot drain until the others catch up, and takes nothing until
         * then: waiting for it would be a deadlock. */
        if (output->bytes < output->limit_bytes ||
            encoder_lsn(output->encoder) > router_lowest_lsn(router)) {
            continue;
        }
        if (!router_flush(router, err) || !queue_encoder_measure(output, err)) {
            return false;
        }
        *room = output->bytes < output->limit_bytes;
    }
    return true;
}
