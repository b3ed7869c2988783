/* The work that passes from the batch reader, through the scheduler, to an agent. Plain data. */
#ifndef APPLIER_COMMON_BATCH_H
#define APPLIER_COMMON_BATCH_H

#include "coordinator/rules/settings.h"
#include "message/decode.h"
#include "message/progress.h"

/* One queue's part of a source transaction. */
struct work {
    size_t queue; /* Its place among the queues that are applied together. */
    lsn_t lsn;
    lsn_t after; /* The queue has no transaction between this LSN and `lsn`. */
    int64_t time_us;
    int64_t put_time_us;
    int64_t change_count;
    enum barrier_part barrier;

    /* In memory, until the watermark has passed it; or NULL, for one that is too large... */
    const struct transaction_set *set;
    const struct transaction *transaction;
    /* ...which the agent streams from these frames of the queue. */
    int64_t first_sequence;
    int64_t last_sequence;
};

/* The moments at which a transaction passed from one part of its latency to the next. */
struct stamps {
    int64_t read_us;
    int64_t allowed_us;
    int64_t ready_us; /* The last earlier transaction that it conflicts with had committed. */
    int64_t taken_us; /* By an agent, for the first time. */
};

struct batch_item {
    struct work work;
    lsn_t through; /* Committing it accounts for the LSNs above `work.after`, up to this one. */
    bool skip;
    enum conflict_policy conflict;
    uint64_t ordinal; /* The scheduler's name for it. */
    struct stamps stamps;
    size_t head_count;   /* How many of its changes are in its round's head... */
    const bool *in_head; /* ...and, unless that is 0, whether each is. */
};

/* Transactions for one target transaction, in source order. The parts that several queues have of
 * one transaction lie side by side, and are never split between batches. */
struct batch {
    struct batch_item *items;
    size_t count;
    bool in_order; /* Every transaction above `after`, up to its last, is applied or is in it. */
    lsn_t after;
    /* With no items: the queues have nothing up to here, which is to be recorded as passed. */
    lsn_t quiet_through;
    /* It is a round that others may be open beside. `after` is where the one before it ends. */
    bool overlaps;
    bool *head_marks;  /* Owns each item's `in_head`. */
    int64_t waited_us; /* Between its head and its tail. */

    /* The scheduler's. */
    uint64_t tables;
    bool is_retry;
};

void batch_free(struct batch *batch);

/* Adds to `step` what committing the first `count` items accounts for in one queue. */
void batch_progress(const struct batch *batch, size_t count, size_t queue, struct progress *step);

/* The first item of the source transaction that has this one, and the item after its last. */
size_t batch_transaction_start(const struct batch *batch, size_t item);
size_t batch_transaction_end(const struct batch *batch, size_t item);

/* The highest LSN that the batch accounts for. */
lsn_t batch_highest_lsn(const struct batch *batch);

/* The LSN of the barrier whose whole transaction is among the first `count` items; or LSN_NONE. */
lsn_t batch_carried_barrier(const struct batch *batch, size_t count);

/* Whether it is a barrier, or markers of one. Those have a batch to themselves. */
bool batch_is_barrier(const struct batch *batch);

#endif
