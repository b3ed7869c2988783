/* Turns what was found out about a group into its status. No I/O. */
#ifndef OPS_STATUS_EXPLAIN_H
#define OPS_STATUS_EXPLAIN_H

#include "coordinator/store/feeds.h"
#include "ops/common/group_scan.h"
#include "ops/status/status.h"

struct queue_activity {
    bool applier_running;
    bool producer_running;
    struct group_scan_pending pending;
};

struct status_findings {
    const struct group_scan *survey;
    const struct queue_activity *activity; /* For each queue. */
    const struct feed_sign *signs;         /* For each queue. */
    struct verdict verdict;
    const struct error *obstacle; /* Why a failover would fail; NULL if none is known. */
    const char *target_error;     /* NULL if its progress was read. */
    const char *forced_reason;    /* Of the stored failover point. */
    int64_t now_us;
};

/* Everything that `group` points to is put in `arena`. */
void status_explain(const struct status_findings *findings, struct arena *arena,
                    struct group_status *group);

#endif
