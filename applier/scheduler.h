/* Decides which transactions go to an agent next, and keeps track of what is applied. No I/O.
 *
 * Invariants: nothing above the limit is dispatched or recorded as passed; and no transaction that
 * the target's progress contains is dispatched again. */
#ifndef APPLIER_SCHEDULER_H
#define APPLIER_SCHEDULER_H

#include "applier/batch.h"
#include "applier/latency.h"

struct scheduler;

/* What is in force for one decision. */
struct schedule_rules {
    lsn_t limit; /* The gate's. */
    size_t batch_transactions;
    const lsn_t *skips; /* Ascending. */
    size_t skip_count;
    /* Record quiet LSNs at once. Otherwise it is done a few times a second, so that heartbeats do
     * not cost the target a flush each. */
    bool eager;
};

/* Borrows `latency`, in which it stamps what it dispatches. */
struct scheduler *scheduler_new(struct latency *latency);
void scheduler_free(struct scheduler *scheduler);

/* Taking work in, in source order. */
bool scheduler_wants_more(const struct scheduler *scheduler, const struct schedule_rules *rules);
void scheduler_add(struct scheduler *scheduler, const struct work *work);

/* Every transaction up to `lsn` has been added. */
void scheduler_fed_through(struct scheduler *scheduler, lsn_t lsn);

/* Takes up the target's progress, while no batch is out. False, changing nothing, if the target has
 * lost something that it had committed. */
bool scheduler_sync(struct scheduler *scheduler, const struct progress *progress);

/* The next batch for a free agent, if there is one. If not, and time alone will change that, lowers
 * *wake_us to the moment. */
bool scheduler_take(struct scheduler *scheduler, const struct schedule_rules *rules, int64_t now_us,
                    struct batch *batch, int64_t *wake_us);

/* A batch is back, with its first `committed` items in the target. Unless `whole`, the rest return
 * to be tried again, not before `retry_us`. */
void scheduler_finish(struct scheduler *scheduler, const struct batch *batch, bool whole,
                      size_t committed, int64_t retry_us);

/* What the target durably has, as far as is known. */
const struct progress *scheduler_progress(const struct scheduler *scheduler);

/* The oldest transaction that is not applied, or NULL. */
const struct work *scheduler_oldest(const struct scheduler *scheduler);

/* The LSN of the oldest that is not with an agent either, or LSN_MAX. */
lsn_t scheduler_next_lsn(const struct scheduler *scheduler);

#endif
