/* Turns a status into an exit code. No I/O. */
#include "ops/status/status.h"

#include <math.h>

static bool check_queue(const struct queue_status *queue, int max_lag_ms, struct error *err)
{
    if (queue->stalled) {
        error_record(err, ERROR_FAILED, "queue %s is stalled: %s", queue->name, queue->detail);
        return error_hint(err, "%s", queue->last_hint != NULL ? queue->last_hint : "");
    }
    if (max_lag_ms >= 0 && isnan(queue->lag_seconds)) {
        return error_set(err, ERROR_FAILED,
                         "the lag is unknown: nothing has been heard for queue %s", queue->name);
    }
    if (max_lag_ms >= 0 && queue->lag_seconds * 1000 > max_lag_ms) {
        return error_set(err, ERROR_FAILED, "queue %s is %.1f s behind, over the limit of %g s%s",
                         queue->name, queue->lag_seconds, max_lag_ms / 1000.0,
                         queue->feed == FEED_SILENT ? "; its producer is silent"
                         : queue->feed == FEED_NONE ? "; it has no producer"
                                                    : "");
    }
    return true;
}

static bool check_captures(const struct group_status *group, struct error *err)
{
    const struct source_status *source = &group->source;
    for (size_t i = 0; i < source->capture_count; i++) {
        const struct capture_status *capture = &source->captures[i];
        if (capture->stopped || (source->is_followed && capture->last_error != NULL)) {
            error_record(err, ERROR_FAILED, "capture of %s %s: %s", capture->name,
                         capture->stopped ? "has stopped" : "is failing", capture->last_error);
            return error_hint(err, "%s", capture->last_hint != NULL ? capture->last_hint : "");
        }
    }
    for (size_t i = 0; source->is_followed && i < group->queue_count; i++) {
        const struct queue_status *queue = &group->queues[i];
        if (queue->feed == FEED_SILENT && queue->feed_overdue) {
            return error_set(err, ERROR_FAILED,
                             "capture for queue %s has sent no data or heartbeat for %.1f s",
                             queue->name, queue->silent_seconds);
        }
    }
    return true;
}

/* Without capture the lag is sure to pass any limit. */
static bool check_lag_known(const struct group_status *group, struct error *err)
{
    if (!group->source.is_followed) {
        return true;
    }
    if (group->source.error != NULL) {
        return error_set(err, ERROR_FAILED, "the lag is unknown: %s", group->source.error);
    }
    for (size_t i = 0; i < group->queue_count; i++) {
        if (!group->queues[i].producer_running) {
            error_record(err, ERROR_FAILED,
                         "the lag is unknown: no capture is running for queue %s",
                         group->queues[i].name);
            return error_hint(err, "run: lockstep run %s", group->name);
        }
    }
    return true;
}

static bool refuse(const struct group_status *group, enum error_kind kind, struct error *err)
{
    error_record(err, kind, "group %s is not recoverable: %s", group->name, group->reason);
    return error_hint(err, "%s", group->hint != NULL ? group->hint : "");
}

bool status_check(const struct status *status, int max_lag_ms, struct error *err)
{
    for (size_t g = 0; g < status->group_count; g++) {
        const struct group_status *group = &status->groups[g];
        if (!group->recoverable &&
            (group->verdict != FORECAST_BLOCKED || group->failover != NULL)) {
            return refuse(group, ERROR_INCONSISTENT, err);
        }
    }
    for (size_t g = 0; g < status->group_count; g++) {
        if (!status->groups[g].recoverable) {
            return refuse(&status->groups[g], ERROR_FAILED, err);
        }
        if (!check_captures(&status->groups[g], err) ||
            (max_lag_ms >= 0 && !check_lag_known(&status->groups[g], err))) {
            return false;
        }
        for (size_t q = 0; q < status->groups[g].queue_count; q++) {
            if (!check_queue(&status->groups[g].queues[q], max_lag_ms, err)) {
                return false;
            }
        }
    }
    return true;
}
