/* How far a queue's tables may be behind the source. No I/O. */
#ifndef OPS_STATUS_LAG_H
#define OPS_STATUS_LAG_H

#include "ops/status/findings.h"

/* Sets the feed, the lag and what follows from them. `pending_us` is the source time of the queue's
 * oldest unapplied transaction, or 0. */
void status_measure_lag(const struct status_findings *findings, size_t index, int64_t pending_us,
                        struct queue_status *status);

#endif
