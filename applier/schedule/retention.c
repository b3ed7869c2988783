#include "applier/schedule/retention.h"

#include "base/clock.h"

#define LOOK_INTERVAL_US US_PER_SECOND
#define CONNECTED_WAIT_US (600 * US_PER_SECOND)
#define ABSENT_WAIT_US (60 * US_PER_SECOND)

static bool is_passed(const struct retention *retention, const struct target_standbys *standbys,
                      int64_t now_us)
{
    int64_t waited_us = now_us - retention->looked_us;
    return (standbys->connected_lsn >= retention->log_lsn || waited_us >= CONNECTED_WAIT_US) &&
           (standbys->absent_lsn >= retention->log_lsn || waited_us >= ABSENT_WAIT_US);
}

void retention_note(struct retention *retention, lsn_t applied_lsn,
                    const struct target_standbys *standbys, int64_t now_us)
{
    if (standbys->connected_lsn == LSN_MAX && standbys->absent_lsn == LSN_MAX) {
        *retention = (struct retention){0};
    } else if (retention->log_lsn == LSN_NONE || is_passed(retention, standbys, now_us)) {
        *retention = (struct retention){
            .keep_from_lsn = retention->applied_lsn + 1,
            .applied_lsn = applied_lsn,
            .log_lsn = standbys->log_lsn,
            .looked_us = now_us,
        };
    }
    retention->due_us = now_us + LOOK_INTERVAL_US;
}
