#include "ops/status/explain.h"

#include "base/clock.h"
#include "base/timestamp.h"
#include "coordinator/rules/gate.h"
#include "ops/status/lag.h"

#include <math.h>
#include <string.h>

/* One queue of a group, with all that is known of it. */
struct subject {
    const struct status_findings *findings;
    const struct group_state *group;
    const struct queue_state *view;
    const struct queue_activity *activity;
    const char *fault;
    lsn_t received_lsn;
    struct arena *arena;
};

static struct subject subject_of(const struct status_findings *findings,
                                 const struct queue_state *queue, struct arena *arena)
{
    const struct group_scan *survey = findings->survey;
    size_t index = (size_t)(queue - survey->view->queues);
    const struct group_scan_store *store = &survey->stores[index];
    return (struct subject){
        .findings = findings,
        .group = survey->view,
        .view = queue,
        .activity = &findings->activity[index],
        .fault = store->fault.kind == ERROR_NONE ? NULL : store->fault.message,
        .received_lsn = store->queue != NULL
                            ? lsn_max(store->info.complete_lsn, survey->facts[index].readable_lsn)
                            : queue->max_cmt_lsn,
        .arena = arena,
    };
}

static double seconds_since(const struct status_findings *findings, int64_t time_us)
{
    bool known = time_us != 0 && time_us < findings->now_us;
    return known ? (double)(findings->now_us - time_us) / (double)US_PER_SECOND : 0;
}

static const char *duration_text(struct arena *arena, double seconds)
{
    if (seconds < 120) {
        return arena_format(arena, "%.1f s", seconds);
    }
    return seconds < 7200 ? arena_format(arena, "%.0f min", seconds / 60)
                          : arena_format(arena, "%.1f h", seconds / 3600);
}

/* The synchronized queue that has published least; of several, the one that has received least. */
static const struct queue_state *find_blocker(const struct status_findings *findings)
{
    const struct group_state *group = findings->survey->view;
    const struct queue_state *blocker = gate_most_behind(group);
    for (size_t i = 0; blocker != NULL && i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        if (queue->settings.sync && queue->max_cmt_lsn == blocker->max_cmt_lsn &&
            subject_of(findings, queue, NULL).received_lsn <
                subject_of(findings, blocker, NULL).received_lsn) {
            blocker = queue;
        }
    }
    return blocker;
}

static const char *why_not_publishing(const struct subject *queue)
{
    const struct queue_activity *activity = queue->activity;
    if (queue->fault != NULL) {
        return arena_format(queue->arena, "its store cannot be read: %s", queue->fault);
    }
    if (!activity->applier_running) {
        return activity->producer_running ? "it has no applier"
                                          : "it has no applier and no producer";
    }
    if (queue->received_lsn > queue->view->max_cmt_lsn) {
        return queue->view->last_error != NULL
                   ? arena_format(queue->arena, "its applier reports: %s", queue->view->last_error)
                   : "its applier has not yet read all that was received";
    }
    return activity->producer_running ? "its producer is connected but has sent nothing newer"
                                      : "it has no producer: its feed has ended or is disconnected";
}

/* Whether it will not reach `lsn` unless somebody acts. */
static bool cannot_reach(const struct subject *queue, lsn_t lsn)
{
    return !queue->activity->applier_running ||
           (!queue->activity->producer_running && queue->received_lsn < lsn);
}

static void say(struct queue_status *status, const char *state, const char *detail)
{
    status->state = state;
    status->detail = detail;
}

/* The states that last until an operator ends them. */
static bool explain_halted(const struct subject *queue, struct queue_status *status)
{
    const struct group_state *group = queue->group;
    if (queue->fault != NULL) {
        say(status, "unreadable", status->store_error);
    } else if (queue->view->stopped) {
        say(status, "stopped", status->last_error != NULL ? status->last_error : "it was stopped");
    } else if (group->phase == GROUP_CLOSING) {
        say(status, "closed", "a failover has begun and has no point yet");
    } else if (group->phase == GROUP_FAILED_OVER) {
        say(status, "closed",
            arena_format(queue->arena, "the group failed over at LSN %" PRI_LSN "%s",
                         group->failover_lsn,
                         status->applied_lsn < group->failover_lsn  ? ", which it has not reached"
                         : queue->activity->pending.lsn != LSN_NONE ? "; the rest is stranded"
                                                                    : ""));
    } else if (queue->view->paused) {
        say(status, "paused", "it is paused");
    } else if (queue->view->loading) {
        say(status, "loading", "it waits for its tables to be loaded");
    } else if (!status->running) {
        say(status, "down", "it has no applier");
    } else {
        return false;
    }
    return true;
}

static const char *why_not_applying(const struct subject *queue)
{
    if (queue->view->stopped) {
        return "it is stopped";
    }
    if (queue->view->paused || queue->view->loading) {
        return queue->view->paused ? "it is paused" : "it waits for its tables to be loaded";
    }
    if (!queue->activity->applier_running) {
        return "it has no applier";
    }
    return queue->view->last_error != NULL ? "it is retrying" : "it is still applying";
}

/* The limits that source time sets. */
static void explain_paced(const struct subject *queue, struct gate_limit limit, lsn_t lsn,
                          struct queue_status *status)
{
    struct arena *arena = queue->arena;
    if (limit.waiting_for == NULL) {
        say(status, "waiting",
            limit.cause == GATE_STEP ? "the next round of step mode is about to begin"
                                     : "its next transactions are being checked against applyupto");
        return;
    }
    struct subject blocker =
        subject_of(queue->findings, group_state_queue(queue->group, limit.waiting_for), arena);
    status->waiting_for = arena_strdup(arena, limit.waiting_for);
    if (limit.cause == GATE_STEP) {
        status->stalled = blocker.view->stopped || !blocker.activity->applier_running;
        say(status, "waiting",
            arena_format(arena,
                         "it waits for queue %s to finish the round that ends at LSN %" PRI_LSN
                         "; %s",
                         limit.waiting_for, limit.lsn, why_not_applying(&blocker)));
    } else {
        status->stalled = cannot_reach(&blocker, lsn);
        say(status, "waiting",
            arena_format(
                arena,
                "it waits for queue %s, which may have a transaction later than applyupto; %s",
                limit.waiting_for, why_not_publishing(&blocker)));
    }
}

/* Whether the gate holds back the transaction at `lsn`. */
static bool explain_gated(const struct subject *queue, lsn_t lsn, struct queue_status *status)
{
    const struct group_state *group = queue->group;
    struct gate_limit limit = gate_limit_for(group, queue->view);
    if (lsn <= limit.lsn) {
        return false;
    }
    const struct queue_state *sibling = find_blocker(queue->findings);
    if (limit.cause == GATE_SIBLING && sibling != NULL) {
        struct subject blocker = subject_of(queue->findings, sibling, queue->arena);
        status->waiting_for = arena_strdup(queue->arena, blocker.view->name);
        status->stalled = cannot_reach(&blocker, lsn);
        say(status, "waiting",
            arena_format(queue->arena, "it waits for queue %s; %s", blocker.view->name,
                         why_not_publishing(&blocker)));
    } else if (limit.cause == GATE_STEP || limit.cause == GATE_CLEARING) {
        explain_paced(queue, limit, lsn, status);
    } else if (limit.cause == GATE_APPLYUPTO && group->applyupto_time_us != 0) {
        say(status, "held",
            arena_format(queue->arena, "the group is held by applyupto=%s, at LSN %" PRI_LSN,
                         timestamp_iso(group->applyupto_time_us).text, limit.lsn));
    } else if (limit.cause == GATE_APPLYUPTO) {
        say(status, "held",
            arena_format(queue->arena, "the group is held by applyupto=%" PRI_LSN, limit.lsn));
    } else if (limit.cause == GATE_HOLD) {
        say(status, "held",
            arena_format(queue->arena, "a command holds the group for %s",
                         group->hold_purpose != NULL ? group->hold_purpose : "a moment"));
    } else {
        return false;
    }
    return true;
}

static const char *why_unfed(struct arena *arena, const struct queue_status *status)
{
    if (status->feed != FEED_SILENT) {
        return status->producer_running ? NULL : "it has no producer";
    }
    return isnan(status->silent_seconds)
               ? "its producer has given no sign of life yet"
               : arena_format(arena, "its producer has given no sign of life for %s",
                              duration_text(arena, status->silent_seconds));
}

static void explain_activity(const struct subject *queue, struct queue_status *status)
{
    struct group_scan_pending pending = queue->activity->pending;
    /* Beyond the frames that we read, only the applier knows. */
    if (pending.gave_up && (queue->view->pending_time_us != 0 || !status->running)) {
        pending.lsn = queue->received_lsn;
        pending.time_us = queue->view->pending_time_us;
    }
    bool has_pending = pending.lsn != LSN_NONE;
    double alert_seconds = (double)queue->view->settings.stall_alert_ms / 1000;
    bool overdue =
        has_pending && seconds_since(queue->findings, pending.put_time_us) > alert_seconds;
    status->overdue = overdue;
    int64_t pending_us = pending.time_us != 0 ? pending.time_us : pending.put_time_us;
    status_measure_lag(queue->findings, (size_t)(queue->view - queue->group->queues),
                       has_pending ? pending_us : 0, status);
    if (explain_halted(queue, status)) {
        bool dead = !status->running || queue->group->phase == GROUP_FAILED_OVER;
        status->stalled =
            queue->fault != NULL || queue->view->stopped || overdue || (has_pending && dead);
    } else if (has_pending && explain_gated(queue, pending.lsn, status)) {
        status->stalled = status->stalled || overdue;
    } else if (status->last_error != NULL) {
        say(status, "retrying", status->last_error);
        status->stalled = overdue;
    } else if (has_pending) {
        /* An old backlog that is being worked off is late, not stalled. */
        status->stalled =
            overdue && seconds_since(queue->findings, queue->view->update_time_us) > alert_seconds;
        say(status, "applying",
            status->stalled ? "its applier is running but has stopped making progress" : NULL);
    } else {
        say(status, "idle", why_unfed(queue->arena, status));
    }
}

static void explain_queue(const struct subject *queue, const struct verdict_queue *facts,
                          int64_t bytes, struct queue_status *status)
{
    struct arena *arena = queue->arena;
    *status = (struct queue_status){
        .name = arena_strdup(arena, queue->view->name),
        .sync = queue->view->settings.sync,
        .running = queue->activity->applier_running,
        .producer_running = queue->activity->producer_running,
        .received_lsn = queue->received_lsn,
        .max_cmt_lsn = queue->view->max_cmt_lsn,
        .applied_lsn = verdict_applied_lsn(queue->view, facts),
        .bytes = bytes,
        .last_error = arena_strdup(arena, queue->view->last_error),
        .last_hint = arena_strdup(arena, queue->view->last_hint),
        .store_error = arena_strdup(arena, queue->fault),
    };
    /* Where the target's mark trails by heartbeats alone, the applier's is the truer one. */
    if (queue->fault == NULL && queue->activity->pending.lsn == LSN_NONE &&
        !queue->activity->pending.gave_up && status->applied_lsn >= facts->deleted_lsn) {
        status->applied_lsn =
            lsn_max(status->applied_lsn, lsn_min(queue->view->applied_lsn, queue->received_lsn));
    }
    explain_activity(queue, status);
}

static void explain_blocker(const struct status_findings *findings, struct arena *arena,
                            struct group_status *group)
{
    const struct queue_state *view = find_blocker(findings);
    if (view == NULL) {
        return;
    }
    group->has_safe_lsn = true;
    group->safe_lsn = view->max_cmt_lsn;
    struct subject blocker = subject_of(findings, view, arena);
    bool holds_back = false;
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_status *other = &group->queues[i];
        if (!other->sync || strcmp(other->name, view->name) == 0 ||
            lsn_max(other->received_lsn, other->max_cmt_lsn) <= view->max_cmt_lsn) {
            continue;
        }
        holds_back = true;
        double waited = seconds_since(findings, findings->activity[i].pending.put_time_us);
        if (findings->activity[i].pending.lsn > view->max_cmt_lsn &&
            waited > group->waiting_seconds) {
            group->waiting_seconds = waited;
        }
    }
    if (!holds_back || blocker.group->phase != GROUP_OPEN) {
        group->waiting_seconds = 0;
        return;
    }
    group->waiting_for = arena_strdup(arena, view->name);
    const char *position = view->max_cmt_lsn > view->start_lsn
                               ? arena_format(arena, "is at LSN %" PRI_LSN, view->max_cmt_lsn)
                               : "has published nothing yet";
    group->waiting_reason = arena_format(
        arena, "queue %s %s and has held the group back for %s: %s", view->name, position,
        duration_text(arena, group->waiting_seconds), why_not_publishing(&blocker));
}

/* In step mode, a queue that is slow to apply holds the group before one that is slow to publish.
 */
static void explain_round(const struct status_findings *findings, struct arena *arena,
                          struct group_status *group)
{
    const struct group_state *view = findings->survey->view;
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_status *queue = &group->queues[i];
        if (queue->waiting_for != NULL &&
            gate_limit_for(view, &view->queues[i]).cause != GATE_SIBLING) {
            group->waiting_for = queue->waiting_for;
            group->waiting_seconds =
                seconds_since(findings, findings->activity[i].pending.put_time_us);
            group->waiting_reason = arena_format(arena, "queue %s: %s", queue->name, queue->detail);
            return;
        }
    }
}

static void object(struct group_status *group, enum forecast_kind verdict, const char *reason)
{
    group->verdict = verdict;
    group->reason = reason;
}

static void explain_recovery(const struct status_findings *findings, struct arena *arena,
                             struct group_status *group)
{
    const struct group_state *view = findings->survey->view;
    const struct verdict *verdict = &findings->verdict;
    group->recovery_lsn = view->queue_count > 0 ? verdict->lsn : LSN_NONE;
    group->awaits_load = verdict->awaits_load;
    if (findings->target_error != NULL) {
        object(group, FORECAST_TARGET_UNREACHABLE,
               arena_format(arena, "the target cannot be read: %s", group->target_error));
    } else if (findings->forced_reason != NULL) {
        object(group, FORECAST_INCONSISTENT, arena_strdup(arena, findings->forced_reason));
    } else if (!verdict->consistent) {
        object(group, FORECAST_INCONSISTENT, arena_strdup(arena, verdict->reason));
    } else if (findings->obstacle != NULL) {
        object(group, FORECAST_BLOCKED, arena_strdup(arena, findings->obstacle->message));
        group->hint = findings->obstacle->hint[0] != '\0' ? findings->obstacle->hint : NULL;
    }
    for (size_t i = 0; i < view->queue_count && view->phase == GROUP_OPEN; i++) {
        if (!view->queues[i].settings.sync) {
            bool only = group->verdict == FORECAST_CONSISTENT || group->verdict == FORECAST_BLOCKED;
            object(group, only ? FORECAST_SYNC_OFF : group->verdict,
                   arena_format(arena,
                                "sync is off for queue %s, so it can run ahead at any moment%s%s",
                                view->queues[i].name, group->reason != NULL ? "; " : "",
                                group->reason != NULL ? group->reason : ""));
            break;
        }
    }
    group->recoverable = group->verdict == FORECAST_CONSISTENT;
}

static void summarize(const struct group_state *view, struct group_status *group)
{
    size_t synchronized = 0;
    size_t running = 0;
    size_t paused = 0;
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_status *queue = &group->queues[i];
        synchronized += queue->sync ? 1 : 0;
        running += queue->running ? 1 : 0;
        paused += view->queues[i].paused ? 1 : 0;
        group->late = group->late || queue->late;
        if (isnan(queue->lag_seconds) || queue->lag_seconds > group->lag_seconds) {
            group->lag_seconds = queue->lag_seconds;
        }
    }
    if (synchronized > 0) {
        group->sync = synchronized == group->queue_count ? "on" : "mixed";
    } else {
        group->sync = group->queue_count == 0 && view->settings.sync ? "on" : "off";
    }
    if (view->phase != GROUP_OPEN) {
        group->state = view->phase == GROUP_CLOSING ? "closing" : "failed_over";
    } else if (running == 0) {
        group->state = "down";
    } else {
        group->state = paused == group->queue_count ? "paused" : "running";
    }
}

void status_explain(const struct status_findings *findings, struct arena *arena,
                    struct group_status *group)
{
    const struct group_scan *survey = findings->survey;
    const struct group_state *view = survey->view;
    *group = (struct group_status){
        .name = arena_strdup(arena, view->name),
        .is_stepping = view->settings.mode == MODE_STEP && view->phase == GROUP_OPEN,
        .step_lsn = view->step_lsn,
        .applyupto_lsn = view->applyupto_lsn,
        .applyupto_time_us = view->applyupto_time_us,
        .target_error = arena_strdup(arena, findings->target_error),
        .queues = arena_alloc(arena, view->queue_count, sizeof *group->queues),
        .queue_count = view->queue_count,
        .lag_seconds = view->queue_count > 0 ? 0 : NAN,
    };
    for (size_t i = 0; i < view->queue_count; i++) {
        struct subject queue = subject_of(findings, &view->queues[i], arena);
        explain_queue(&queue, &survey->facts[i], survey->stores[i].info.bytes, &group->queues[i]);
    }
    summarize(view, group);
    explain_blocker(findings, arena, group);
    explain_round(findings, arena, group);
    explain_recovery(findings, arena, group);
}
