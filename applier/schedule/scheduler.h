/* Decides which transactions go to an agent next, and keeps track of what is applied. No I/O.
 *
 * Invariants: nothing above the limit is dispatched or recorded as passed; no transaction that the
 * target's progress contains is dispatched again; and transactions that conflict commit in source
 * order, or together.
 *
 * It serves one queue, or several whose transactions come merged by LSN. Several need `in_order`,
 * and each batch is then a round: it takes them all from one LSN to another. */
#ifndef APPLIER_SCHEDULE_SCHEDULER_H
#define APPLIER_SCHEDULE_SCHEDULER_H

#include "applier/schedule/analyser.h"
#include "applier/schedule/latency.h"

struct scheduler;

/* What is in force for one decision. */
struct schedule_rules {
    lsn_t limit;   /* The gate's. */
    size_t agents; /* How many batches may be out. */
    bool in_order; /* One batch at a time, each an unbroken run of the source's order. */
    bool overlaps; /* With `in_order`: the next run may go out early, for the caller to commit in
                      turn. */
    size_t batch_transactions;
    /* While a batch is out, a less than full one starts no sooner than this after the last. Until
     * then its transactions gather, so that they share a commit instead of competing for it. */
    int64_t gather_us;
    size_t agents_per_table; /* 0 for no limit. */
    /* Record quiet LSNs at once. Otherwise it is done a few times a second, so that heartbeats do
     * not cost the target a flush each. */
    bool eager;
};

/* What becomes of the part of a batch that did not commit. */
enum batch_outcome {
    BATCH_COMMITTED, /* There is none. */
    BATCH_RETURNED,  /* It may go again at once. */
    BATCH_BLOCKED,   /* It goes again after a pause that grows with each failure. */
    BATCH_REDO_IN_ORDER,
};

/* Borrows each queue's latency, in which it stamps what it dispatches. */
struct scheduler *scheduler_new(struct latency *const *latencies, size_t queue_count);
void scheduler_free(struct scheduler *scheduler);

/* Taking work in, in source order. Add all the parts of a transaction before any other call. */
bool scheduler_wants_more(const struct scheduler *scheduler, const struct schedule_rules *rules);
void scheduler_add(struct scheduler *scheduler, const struct work *work);

/* Every transaction up to `lsn` has been added. */
void scheduler_fed_through(struct scheduler *scheduler, lsn_t lsn);

/* A transaction is dispatched only once it is placed. This gives the next that is worth placing
 * now, or NULL; scheduler_place then says what it touches, or with NULL that nobody has looked,
 * which is for `in_order`: it is offered again once that ends. */
const struct work *scheduler_unplaced(struct scheduler *scheduler,
                                      const struct schedule_rules *rules);
void scheduler_place(struct scheduler *scheduler, const struct write_set *writes);

/* Takes up the target's progress for each queue, while no batch is out. All that is left has to be
 * placed again. False, changing nothing, if the target has lost something that it had committed.
 */
bool scheduler_sync(struct scheduler *scheduler, const struct progress *progress, int64_t now_us);

/* The next batch for a free agent, if there is one. If not, and time alone will change that, lowers
 * *wake_us to the moment. */
bool scheduler_take(struct scheduler *scheduler, const struct schedule_rules *rules, int64_t now_us,
                    struct batch *batch, int64_t *wake_us);

/* A batch is back, with its first `committed` items in the target since `now_us`. */
void scheduler_finish(struct scheduler *scheduler, const struct batch *batch, size_t committed,
                      enum batch_outcome outcome, int64_t now_us);

/* What the target durably has, as far as is known. */
const struct progress *scheduler_progress(const struct scheduler *scheduler, size_t queue);

/* The lowest watermark of the queues. */
lsn_t scheduler_watermark(const struct scheduler *scheduler);

/* Whether everything that was added is applied. */
bool scheduler_is_empty(const struct scheduler *scheduler);

/* A queue's oldest transaction that is not applied, or NULL. */
const struct work *scheduler_oldest(struct scheduler *scheduler, size_t queue);

/* The LSN of the oldest that is not with an agent either, or LSN_MAX. */
lsn_t scheduler_next_lsn(struct scheduler *scheduler);

/* The first part that is not applied of the oldest such barrier, or NULL. The carrier is the first
 * queue, so it is the whole transaction if any part is. The caller keeps the limit below it until
 * it may go, alone and in order. */
const struct work *scheduler_next_barrier(struct scheduler *scheduler);

/* Whether a transaction that has been blocked is still not applied. */
bool scheduler_is_retrying(const struct scheduler *scheduler);

#endif
