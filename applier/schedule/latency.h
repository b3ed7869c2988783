/* Accounts for each moment between reading a transaction and committing it. No I/O.
 *
 * Ranges of transactions are stamped, not each one, so that a backlog costs no memory. Times are
 * monotonic unless they say otherwise. */
#ifndef APPLIER_SCHEDULE_LATENCY_H
#define APPLIER_SCHEDULE_LATENCY_H

#include "applier/common/batch.h"
#include "coordinator/store/monitor.h"

struct latency;

struct latency *latency_new(void);
void latency_free(struct latency *latency);

/* Read-ahead has read the transactions up to `lsn`. */
void latency_read(struct latency *latency, lsn_t lsn, int64_t now_us);

/* What holds the queue back, each time that is decided. */
struct latency_limits {
    lsn_t sync_lsn; /* As far as the other queues allow. Taking it back is mcgsync_delay too. */
    lsn_t next_lsn; /* The next transaction to be dispatched; LSN_MAX if there is none. */
    bool suspended; /* Only an operator or a command can move it. That time is in no part. */
    /* Since when work has been timing out on a lock at the target; else 0. That time is dbms_time,
     * for the transactions behind it too. */
    int64_t locked_since_us;
};

void latency_limit(struct latency *latency, const struct latency_limits *limits, int64_t now_us);

/* Stamps a transaction that an agent takes for the first time, given its `ready_us` or 0. */
void latency_take(const struct latency *latency, lsn_t lsn, int64_t now_us, struct stamps *stamps);

/* The first `count` items have committed, in an attempt that began at `attempt_us`. Each counts
 * in the latency of its queue. */
void latency_commit(struct latency *const *latencies, const struct batch *batch, size_t count,
                    int64_t attempt_us, int64_t commit_us, int64_t commit_wall_us);

/* Nothing at or below `lsn` will be taken again. */
void latency_forget(struct latency *latency, lsn_t lsn);

/* Fills in the sample's counts of what was applied and its latencies, and starts a new interval. */
void latency_sample(struct latency *latency, struct monitor_sample *sample);

#endif
