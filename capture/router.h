/* Splits a source's transactions by table, and feeds each queue its part.
 *
 * Invariant: whenever anything is flushed, every queue learns the newest LSN. An applier waits for
 * its siblings, so a queue left behind would hold back all the others.
 *
 * One thread calls these functions. After a failure, only abort, flush and free. */
#ifndef CAPTURE_ROUTER_H
#define CAPTURE_ROUTER_H

#include "message/change.h"
#include "message/routes.h"
#include "message/table_origins.h"
#include "queue/queue.h"

struct router;

struct router_options {
    bool replayed; /* An LSN that goes back is skipped, where it would be an error. */
    /* Refuse an input that starts above all the queues while they are uneven. */
    bool refuse_gap;
    bool
        leave_unclaimed; /* A table that no queue claims is left out, where it would be an error. */
    size_t frame_limit;  /* 0 for FRAME_MAX_SIZE. */
};

/* Transactions with a change for a queue that is fed. */
struct router_counts {
    int64_t enqueued; /* New to at least one queue. */
    int64_t skipped;  /* Held already by every queue that has a part in them. */
};

struct router *router_new(const struct router_options *options);

/* Drops whatever has not been flushed. */
void router_free(struct router *router);

/* Setting up: at the start, or between transactions after a flush. */

/* Claims the queue's writer and feeds it from now on. Takes `queue`, even when it fails. */
bool router_add_queue(struct router *router, const char *name, struct queue *queue,
                      struct error *err);
void router_remove_queue(struct router *router, const char *name);
void router_set_limit(struct router *router, const char *name, int64_t bytes);

/* Copies the routes. Tables of a queue that was not added are left out. */
void router_set_routes(struct router *router, const struct routes *routes);

/* Feeding: the two halves of a change_sink. Bad order or an unclaimed table is ERROR_INPUT. */

bool router_change(struct router *router, const struct change *change, struct error *err);
bool router_commit(struct router *router, lsn_t lsn, int64_t time_us, struct error *err);

/* After a failure of either: whether it was only that a schema change came after rows which cannot
 * be taken back. Then abort, flush, and feed the same transaction again. True only once. */
bool router_take_rewind(struct router *router);

/* What the open transaction has done to tables so far. */
const struct table_origins *router_table_origins(const struct router *router);

bool router_in_transaction(const struct router *router);

/* Forgets the open transaction, if any. */
void router_abort(struct router *router);

/* Starts writing what is committed, without waiting for it. False if a queue has failed. */
bool router_send(struct router *router, struct error *err);

/* When what is committed is best sent, if the source has nothing more by then. Each send costs
 * every queue a flush and a publish, so with more queues they are further apart. */
int64_t router_send_due_us(const struct router *router);

/* router_send, and waits until it is durable on every queue that has not failed. */
bool router_flush(struct router *router, struct error *err);

/* Between transactions: whether the next one may begin, or must wait because a queue is full.
 * Before saying no it flushes, so that the appliers are free to make room. */
bool router_has_room(struct router *router, bool *room, struct error *err);

/* Every queue has been given everything up to this LSN. */
lsn_t router_lowest_lsn(const struct router *router);

/* Every queue durably holds everything up to this LSN. Does not wait; safe from any thread. */
lsn_t router_durable_lsn(struct router *router);

/* The same for each queue, ascending. The caller frees the array. */
lsn_t *router_queue_lsns(const struct router *router, size_t *count);

/* The source's time at the highest LSN that any queue has been given. */
int64_t router_newest_time_us(const struct router *router);

struct router_counts router_counts(const struct router *router);

#endif
