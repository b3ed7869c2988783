/* The work that passes from the batch reader, through the scheduler, to an agent. Plain data. */
#ifndef APPLIER_COMMON_BATCH_H
#define APPLIER_COMMON_BATCH_H

#include "message/decode.h"
#include "message/progress.h"

/* One queue's part of a source transaction. */
struct work {
    lsn_t lsn;
    lsn_t after; /* The queue has no transaction between this LSN and `lsn`. */
    int64_t time_us;
    int64_t put_time_us;
    int64_t change_count;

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
    uint64_t ordinal; /* The scheduler's name for it. */
    struct stamps stamps;
};

/* Transactions for one target transaction, in source order. */
struct batch {
    struct batch_item *items;
    size_t count;
    /* With no items: LSNs at which the queue has nothing, to be recorded as passed. */
    struct lsn_range quiet;
    bool in_order; /* Every earlier transaction is applied, or is in this batch. */

    /* The scheduler's. */
    uint64_t tables;
    bool is_retry;
};

void batch_free(struct batch *batch);

/* Adds to `step` what committing the first `count` items accounts for. */
void batch_progress(const struct batch *batch, size_t count, struct progress *step);

/* The highest LSN that the batch accounts for. */
lsn_t batch_highest_lsn(const struct batch *batch);

#endif
