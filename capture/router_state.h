/* What the router's files share. router.c keeps its queues, router_routes.c finds each table's
 * queue, router_feed.c takes transactions, and router_position.c knows where the queues end. */
#ifndef CAPTURE_ROUTER_STATE_H
#define CAPTURE_ROUTER_STATE_H

#include "base/arena.h"
#include "capture/router.h"
#include "capture/router_barrier.h"

#include <pthread.h>

struct destination {
    bool known;
    bool is_elsewhere;            /* Another producer feeds its queue. */
    struct queue_encoder *output; /* NULL for a table that is left out. */
};

struct router {
    struct router_options options;
    pthread_mutex_t
        encoders_mutex; /* For changing the list, and for reading it from other threads. */
    struct queue_encoder **encoders;
    size_t encoder_count;
    size_t encoder_capacity;

    struct routes routes;
    struct arena routes_memory;
    struct destination *destinations; /* By table id. */
    size_t destination_count;

    size_t open_changes; /* In the open transaction, also those left out. */
    lsn_t input_lsn;     /* The highest that the source has committed. */
    int64_t send_at_us;  /* 0 if every commit has been sent. */
    int64_t sent_us;     /* When commits were last sent. */
    struct router_counts counts;

    struct router_barrier barrier;
    bool has_rows_elsewhere; /* The open transaction has had some for another producer. */
    bool expects_barrier;    /* The next transaction is one, and comes for the second time. */
    bool wants_rewind;
};

/* NULL if the queue is not fed. */
struct queue_encoder *router_encoder_named(const struct router *router, const char *name);

/* Fills the table's entry in `destinations`. */
bool router_learn_destination(struct router *router, const struct table *table, struct error *err);
void router_forget_destinations(struct router *router);

/* Refuses to commit the open transaction at an LSN that goes back, or that hides a gap. */
bool router_check_order(const struct router *router, lsn_t lsn, struct error *err);

#endif
