#include "ops/status/explain.h"

#include "base/clock.h"
#include "base/lsn_text.h"
#include "coordinator/rules/obstacle.h"
#include "ops/status/lag.h"

#include <math.h>
#include <string.h>

/* One queue of a group, with all that is known of it. */
struct subject {
    const struct status_findings *findings;
    const struct group_state *group;
    const struct queue_state *state;
    const struct queue_activity *activity;
    const struct obstacle_facts *facts; /* For each queue of the group. */
    const char *fault;
    lsn_t received_lsn;
    struct arena *arena;
};

static const struct obstacle_facts *gather_facts(const struct status_findings *findings,
                                                 struct arena *arena)
{
    const struct group_scan *scan = findings->scan;
    struct obstacle_facts *facts =
        arena_alloc(arena, scan->group_state->queue_count, sizeof *facts);
    for (size_t i = 0; i < scan->group_state->queue_count; i++) {
        const struct group_scan_store *store = &scan->stores[i];
        facts[i] = (struct obstacle_facts){
            .applier_running = findings->activity[i].applier_running,
            .producer_running = findings->activity[i].producer_running,
            .received_lsn = store->queue != NULL
                                ? lsn_max(store->info.complete_lsn, scan->facts[i].readable_lsn)
                                : scan->group_state->queues[i].max_cmt_lsn,
            .fault = store->fault.kind == ERROR_NONE ? NULL : store->fault.message,
        };
    }
    return facts;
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

static void say(struct queue_status *status, const char *state, const char *detail)
{
    status->state = state;
    status->detail = detail;
}

static void say_obstacle(const struct subject *queue, const struct obstacle *obstacle,
                         struct queue_status *status)
{
    static const char *const states[] = {
        [OBSTACLE_FAILED_OVER] = "closed",
        [OBSTACLE_FAILOVER_UNFINISHED] = "closed",
        [OBSTACLE_PAUSED] = "paused",
        [OBSTACLE_LOADING] = "loading",
        [OBSTACLE_APPLYUPTO] = "held",
        [OBSTACLE_NO_APPLIER] = "down",
        [OBSTACLE_HOLD] = "held",
        [OBSTACLE_SIBLING] = "waiting",
        [OBSTACLE_HALTED_SIBLING] = "waiting",
        [OBSTACLE_STEP] = "waiting",
        [OBSTACLE_CLEARING] = "waiting",
        [OBSTACLE_BARRIER] = "waiting",
        [OBSTACLE_REPLAYING] = "applying",
    };
    const char *rest = "";
    if (queue->group->phase == GROUP_FAILED_OVER) {
        rest = status->applied_lsn < queue->group->failover_lsn ? ", which it has not reached"
               : queue->activity->pending.lsn != LSN_NONE       ? "; the rest is stranded"
                                                                : "";
    }
    say(status, states[obstacle->cause],
        arena_format(queue->arena, "%s%s", obstacle->why.message, rest));
    status->waiting_for = arena_strdup(queue->arena, obstacle->waiting_for);
}

static const char *why_unfed(struct arena *arena, const struct queue_status *status)
{
    if (status->feed != FEED_SILENT) {
        return status->producer_running ? NULL : "it has no producer";
    }
    return isnan(status->silent_seconds)
               ? "its producer has sent no data or heartbeat yet"
               : arena_format(arena, "its producer has sent no data or heartbeat for %s",
                              duration_text(arena, status->silent_seconds));
}

static void explain_activity(const struct subject *queue, struct queue_status *status)
{
    struct group_scan_pending pending = queue->activity->pending;
    /* Beyond the frames that we read, only the applier knows. */
    if (pending.gave_up && (queue->state->pending_time_us != 0 || !status->running)) {
        pending.lsn = queue->received_lsn;
        pending.time_us = queue->state->pending_time_us;
    }
    bool has_pending = pending.lsn != LSN_NONE;
    double alert_seconds = (double)queue->state->settings.stall_alert_ms / 1000;
    bool overdue =
        has_pending && seconds_since(queue->findings, pending.put_time_us) > alert_seconds;
    status->overdue = overdue;
    int64_t pending_us = pending.time_us != 0 ? pending.time_us : pending.put_time_us;
    status_measure_lag(queue->findings, (size_t)(queue->state - queue->group->queues),
                       has_pending ? pending_us : 0, status);
    const struct queue_state *retrying = obstacle_retrying(queue->group, queue->state);
    struct obstacle obstacle;
    if (queue->fault != NULL) {
        say(status, "unreadable", status->store_error);
        status->stalled = true;
    } else if (queue->state->stopped) {
        say(status, "stopped", status->last_error != NULL ? status->last_error : "it was stopped");
        status->stalled = true;
    } else if (obstacle_find_halt(queue->group, queue->state, status->running, LSN_NONE,
                                  &obstacle)) {
        say_obstacle(queue, &obstacle, status);
        bool dead = !status->running || queue->group->phase == GROUP_FAILED_OVER;
        status->stalled = overdue || (has_pending && dead);
    } else if (has_pending && obstacle_find_gate(queue->group, queue->facts, queue->state,
                                                 pending.lsn, &obstacle)) {
        say_obstacle(queue, &obstacle, status);
        status->stalled = obstacle.is_stalled || overdue;
    } else if (status->last_error != NULL) {
        say(status, "retrying", status->last_error);
        status->stalled = overdue;
    } else if (has_pending && retrying != NULL &&
               queue->facts[retrying - queue->group->queues].applier_running) {
        say(status, "retrying", arena_strdup(queue->arena, retrying->last_error));
        status->stalled = overdue;
    } else if (has_pending) {
        /* An old backlog that is being worked off is late, not stalled. */
        status->stalled =
            overdue && seconds_since(queue->findings, queue->state->update_time_us) > alert_seconds;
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
        .name = arena_strdup(arena, queue->state->name),
        .sync = queue->state->settings.sync,
        .running = queue->activity->applier_running,
        .producer_running = queue->activity->producer_running,
        .received_lsn = queue->received_lsn,
        .max_cmt_lsn = queue->state->max_cmt_lsn,
        .applied_lsn = applied_through(queue->state, &facts->progress),
        .bytes = bytes,
        .last_error = arena_strdup(arena, queue->state->last_error),
        .last_hint = arena_strdup(arena, queue->state->last_hint),
        .store_error = arena_strdup(arena, queue->fault),
    };
    /* Where the target's mark trails by heartbeats alone, the applier's is the truer one. */
    if (queue->fault == NULL && queue->activity->pending.lsn == LSN_NONE &&
        !queue->activity->pending.gave_up &&
        !applied_is_lost(queue->state, &facts->progress, facts->deleted_lsn)) {
        status->applied_lsn =
            lsn_max(status->applied_lsn, lsn_min(queue->state->applied_lsn, queue->received_lsn));
    }
    explain_activity(queue, status);
}

static void explain_blocker(const struct status_findings *findings,
                            const struct obstacle_facts *facts, struct arena *arena,
                            struct group_status *group)
{
    struct error why;
    const struct queue_state *blocker = obstacle_blocker(findings->scan->group_state, facts, &why);
    if (blocker == NULL) {
        return;
    }
    group->has_safe_lsn = true;
    group->safe_lsn = blocker->max_cmt_lsn;
    bool holds_back = false;
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_status *other = &group->queues[i];
        if (!other->sync || strcmp(other->name, blocker->name) == 0 ||
            lsn_max(other->received_lsn, other->max_cmt_lsn) <= blocker->max_cmt_lsn) {
            continue;
        }
        holds_back = true;
        double waited = seconds_since(findings, findings->activity[i].pending.put_time_us);
        if (findings->activity[i].pending.lsn > blocker->max_cmt_lsn &&
            waited > group->waiting_seconds) {
            group->waiting_seconds = waited;
        }
    }
    if (!holds_back || findings->scan->group_state->phase != GROUP_OPEN) {
        group->waiting_seconds = 0;
        return;
    }
    group->waiting_for = arena_strdup(arena, blocker->name);
    const char *position =
        blocker->max_cmt_lsn > blocker->start_lsn
            ? arena_format(arena, "is at LSN %s", lsn_text(blocker->max_cmt_lsn).text)
            : "has published nothing yet";
    group->waiting_reason =
        arena_format(arena, "queue %s %s and has held the group back for %s: %s", blocker->name,
                     position, duration_text(arena, group->waiting_seconds), why.message);
}

/* In step mode, a queue that is slow to apply holds the group before one that is slow to publish.
 */
static void explain_round(const struct status_findings *findings, struct arena *arena,
                          struct group_status *group)
{
    const struct group_state *state = findings->scan->group_state;
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_status *queue = &group->queues[i];
        if (queue->waiting_for != NULL &&
            gate_limit_for(state, &state->queues[i]).cause != GATE_SIBLING) {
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
    const struct group_state *state = findings->scan->group_state;
    const struct verdict *verdict = &findings->verdict;
    const char *reason = verdict_reason(verdict, findings->forced_reason);
    group->recovery_lsn = state->queue_count > 0 ? verdict->lsn : LSN_NONE;
    group->awaits_load = verdict->awaits_load;
    if (findings->target_error != NULL) {
        object(group, FORECAST_TARGET_UNREACHABLE,
               arena_format(arena, "the target cannot be read: %s", group->target_error));
    } else if (reason != NULL) {
        object(group, FORECAST_INCONSISTENT, arena_strdup(arena, reason));
    } else if (findings->obstacle != NULL) {
        object(group, FORECAST_BLOCKED, arena_strdup(arena, findings->obstacle->message));
        group->hint = findings->obstacle->hint[0] != '\0' ? findings->obstacle->hint : NULL;
    }
    for (size_t i = 0; i < state->queue_count && state->phase == GROUP_OPEN; i++) {
        if (!state->queues[i].settings.sync) {
            bool only = group->verdict == FORECAST_CONSISTENT || group->verdict == FORECAST_BLOCKED;
            object(group, only ? FORECAST_SYNC_OFF : group->verdict,
                   arena_format(arena,
                                "sync is off for queue %s, so it can run ahead at any moment%s%s",
                                state->queues[i].name, group->reason != NULL ? "; " : "",
                                group->reason != NULL ? group->reason : ""));
            break;
        }
    }
    group->recoverable = group->verdict == FORECAST_CONSISTENT;
}

static void summarize(const struct group_state *state, struct group_status *group)
{
    size_t synchronized = 0;
    size_t running = 0;
    size_t paused = 0;
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_status *queue = &group->queues[i];
        synchronized += queue->sync ? 1 : 0;
        running += queue->running ? 1 : 0;
        paused += state->queues[i].paused ? 1 : 0;
        group->late = group->late || queue->late;
        if (isnan(queue->lag_seconds) || queue->lag_seconds > group->lag_seconds) {
            group->lag_seconds = queue->lag_seconds;
        }
    }
    if (synchronized > 0) {
        group->sync = synchronized == group->queue_count ? "on" : "mixed";
    } else {
        group->sync = group->queue_count == 0 && state->settings.sync ? "on" : "off";
    }
    if (state->phase != GROUP_OPEN) {
        group->state = state->phase == GROUP_CLOSING ? "closing" : "failed_over";
    } else if (running == 0) {
        group->state = "down";
    } else {
        group->state = paused == group->queue_count ? "paused" : "running";
    }
}

void status_explain(const struct status_findings *findings, struct arena *arena,
                    struct group_status *group)
{
    const struct group_scan *scan = findings->scan;
    const struct group_state *state = scan->group_state;
    *group = (struct group_status){
        .name = arena_strdup(arena, state->name),
        .is_stepping = state->settings.mode == MODE_STEP && state->phase == GROUP_OPEN,
        .step_lsn = state->step_lsn,
        .applyupto_lsn = state->applyupto_lsn,
        .applyupto_time_us = state->applyupto_time_us,
        .target_error = arena_strdup(arena, findings->target_error),
        .queues = arena_alloc(arena, state->queue_count, sizeof *group->queues),
        .queue_count = state->queue_count,
        .lag_seconds = state->queue_count > 0 ? 0 : NAN,
    };
    const struct obstacle_facts *facts = gather_facts(findings, arena);
    for (size_t i = 0; i < state->queue_count; i++) {
        const struct subject queue = {
            .findings = findings,
            .group = state,
            .state = &state->queues[i],
            .activity = &findings->activity[i],
            .facts = facts,
            .fault = facts[i].fault,
            .received_lsn = facts[i].received_lsn,
            .arena = arena,
        };
        explain_queue(&queue, &scan->facts[i], scan->stores[i].info.bytes, &group->queues[i]);
    }
    summarize(state, group);
    explain_blocker(findings, facts, arena, group);
    explain_round(findings, arena, group);
    explain_recovery(findings, arena, group);
}
