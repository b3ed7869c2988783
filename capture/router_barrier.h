/* The router's open transaction, once it has shown a schema change.
 *
 * It goes whole to the group's first queue, the carrier, and every other queue gets a marker. That
 * depends on nothing but the transaction and the list of queues, so producers that feed a queue
 * each, or read it again after a crash, agree. */
#ifndef CAPTURE_ROUTER_BARRIER_H
#define CAPTURE_ROUTER_BARRIER_H

#include "capture/queue_encoder.h"
#include "message/routes.h"
#include "message/table_origins.h"

/* Start from {0}. */
struct router_barrier {
    bool is_open;
    struct queue_encoder *carrier;    /* NULL if another producer feeds it. */
    const struct table *schema_table; /* NULL until a schema change has come. */
    struct table_origins origins;
    const struct table *last_table; /* Whose rows `keeps_last` is about. */
    bool keeps_last;
};

/* Takes back what the encoders have of the transaction, and gives it to the carrier. False if one
 * of them has handed some of it out already. */
bool router_barrier_open(struct router_barrier *barrier, struct queue_encoder *const *encoders,
                         size_t count, struct queue_encoder *carrier);

void router_barrier_change(struct router_barrier *barrier, const struct routes *routes,
                           const struct change *change);

/* Gives each encoder its part, to be committed next. */
void router_barrier_finish(const struct router_barrier *barrier,
                           struct queue_encoder *const *encoders, size_t count);

void router_barrier_close(struct router_barrier *barrier);

#endif
