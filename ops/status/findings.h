/* What has been read about a group, from which its status is worked out. */
#ifndef OPS_STATUS_FINDINGS_H
#define OPS_STATUS_FINDINGS_H

#include "coordinator/store/feeds.h"
#include "ops/common/group_scan.h"
#include "ops/status/group_status.h"

struct queue_activity {
    bool applier_running;
    bool producer_running;
    struct group_scan_pending pending;
};

struct status_findings {
    const struct group_scan *scan;
    const struct queue_activity *activity; /* For each queue. */
    const struct feed_sign *signs;         /* For each queue. */
    struct verdict verdict;
    const struct error *obstacle; /* Why a failover would fail; NULL if none is known. */
    const char *target_error;     /* NULL if its progress was read. */
    const char *forced_reason;    /* Of the stored failover point. */
    int64_t now_us;
};

#endif
