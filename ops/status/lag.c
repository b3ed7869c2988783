#include "ops/status/lag.h"

#include "base/clock.h"

#include <math.h>

const char *status_feed_name(enum feed_state feed)
{
    static const char *const names[] = {
        [FEED_LIVE] = "live",
        [FEED_SILENT] = "silent",
        [FEED_NONE] = "none",
        [FEED_CLOSED] = "closed",
    };
    return names[feed];
}

static double age(const struct status_findings *findings, int64_t time_us)
{
    return time_us == 0 ? NAN
                        : fmax(0, (double)(findings->now_us - time_us) / (double)US_PER_SECOND);
}

/* One heartbeat may be missed, and producers report at intervals. */
static double grace_seconds(const struct queue_state *queue)
{
    return 2 * (double)queue->settings.heartbeat_ms / 1000 + 1;
}

static enum feed_state feed_of(const struct group_state *group, const struct queue_state *queue,
                               const struct queue_status *status)
{
    if (group->phase != GROUP_OPEN) {
        return FEED_CLOSED;
    }
    if (!status->producer_running) {
        return FEED_NONE;
    }
    return status->silent_seconds <= grace_seconds(queue) ? FEED_LIVE : FEED_SILENT;
}

/* With all that it received applied, the queue is as old as the last word from the source. Both
 * clocks count: a source whose own is ahead must not hide a silence. */
static double unheard_lag(const struct status_findings *findings, size_t index,
                          const struct queue_status *status)
{
    const struct queue_state *queue = &findings->scan->group_state->queues[index];
    const struct group_scan_store *store = &findings->scan->stores[index];
    if (status->feed == FEED_CLOSED) {
        return 0;
    }
    if (store->fault.kind != ERROR_NONE) {
        return NAN;
    }
    double source_age = fmin(age(findings, findings->signs[index].source_time_us),
                             age(findings, store->info.complete_time_us));
    double lag = fmax(source_age, status->silent_seconds);
    return status->feed == FEED_LIVE && lag <= grace_seconds(queue) ? 0 : lag;
}

void status_measure_lag(const struct status_findings *findings, size_t index, int64_t pending_us,
                        struct queue_status *status)
{
    const struct group_state *group = findings->scan->group_state;
    const struct queue_state *queue = &group->queues[index];
    double alert_seconds = (double)queue->settings.stall_alert_ms / 1000;
    status->silent_seconds = age(findings, findings->signs[index].heard_us);
    status->feed = feed_of(group, queue, status);
    status->feed_overdue = status->feed != FEED_CLOSED &&
                           status->silent_seconds > fmax(alert_seconds, grace_seconds(queue));
    /* fmax passes over whichever is unknown. */
    status->lag_seconds = fmax(age(findings, pending_us), unheard_lag(findings, index, status));
    status->late = status->feed != FEED_CLOSED && status->lag_seconds > alert_seconds;
}
