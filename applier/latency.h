/* Accounts for each moment between reading a transaction and committing it. No I/O.
 *
 * Ranges of transactions are stamped, not each one, so that a backlog costs no memory. Times are
 * monotonic unless they say otherwise. */
#ifndef APPLIER_LATENCY_H
#define APPLIER_LATENCY_H

#include "applier/batch.h"
#include "coordinator/monitor.h"

struct latency;

struct latency *latency_new(void);
void latency_free(struct latency *latency);

/* The browser has read the transactions up to `lsn`. */
void latency_read(struct latency *latency, lsn_t lsn, int64_t now_us);

/* The gate's limit, each time it is decided, and the next transaction to be dispatched (LSN_MAX if
 * there is none). If the gate takes back what it had allowed, that time is mcgsync_delay too. */
void latency_gate(struct latency *latency, lsn_t limit, lsn_t next_lsn, int64_t now_us);

/* Stamps a transaction that an agent takes for the first time, given its `ready_us` or 0. */
void latency_take(const struct latency *latency, lsn_t lsn, int64_t now_us, struct stamps *stamps);

/* The first `count` items have committed, in an attempt that began at `attempt_us`. */
void latency_commit(struct latency *latency, const struct batch *batch, size_t count,
                    int64_t attempt_us, int64_t commit_us, int64_t commit_wall_us);

/* Nothing at or below `lsn` will be taken again. */
void latency_forget(struct latency *latency, lsn_t lsn);

/* Fills in the sample's counts of what was applied and its latencies, and starts a new interval. */
void latency_sample(struct latency *latency, struct monitor_sample *sample);

#endif
