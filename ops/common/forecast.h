/* What a failover would come to if it began now: the one answer of `status`, `failover --dry-run`,
 * alerts and metrics. The verdict says whether its point is consistent; this adds whether it could
 * get there. Changes nothing. */
#ifndef OPS_COMMON_FORECAST_H
#define OPS_COMMON_FORECAST_H

#include "ops/common/group_scan.h"

enum forecast_kind {
    FORECAST_CONSISTENT,
    FORECAST_INCONSISTENT, /* It would refuse. */
    FORECAST_BLOCKED,      /* It would fail before the target is ready for writes. */
    FORECAST_TARGET_UNREACHABLE,
    FORECAST_SYNC_OFF, /* Consistent at this moment, which nothing keeps so. */
};

/* As JSON shows it. */
const char *forecast_name(enum forecast_kind kind);

/* False, with the cause in `obstacle`, if a failover to `point` is known to fail. The scan must
 * have read the target and the queues. */
bool forecast_can_finish(struct control *control, const struct group_scan *scan, lsn_t point,
                         int timeout_ms, struct error *obstacle);

#endif
