#include "ops/status/status.h"

#include "base/clock.h"
#include "base/mem.h"
#include "coordinator/schema_audit.h"
#include "coordinator/store/alerts.h"
#include "coordinator/store/feeds.h"
#include "coordinator/store/phase.h"
#include "coordinator/store/registry.h"
#include "coordinator/stores.h"
#include "ops/status/explain.h"
#include "ops/status/reads.h"
#include "ops/status/source.h"

#include <stdlib.h>
#include <string.h>

enum {
    STATUS_LOCK_TIMEOUT_MS = 500
};

static void inspect_queue(struct control *control, struct group_scan *scan, size_t index,
                          struct queue_activity *activity)
{
    const struct queue_state *queue = &scan->group_state->queues[index];
    struct verdict_queue *facts = &scan->facts[index];
    activity->pending = group_scan_peek(scan, index);
    if (scan->stores[index].queue == NULL && stores_is_elsewhere(control, queue)) {
        scan->stores[index].fault = (struct error){0};
        facts->readable_lsn = queue->max_cmt_lsn;
        activity->pending = (struct group_scan_pending){
            .put_time_us = queue->pending_time_us,
            .gave_up = queue->pending_time_us != 0,
        };
    }
    /* A busy store is not a lost one, and had at least what was published from it. */
    if (error_is_transient(&scan->stores[index].fault)) {
        facts->readable_lsn = queue->max_cmt_lsn;
    }
    /* Only its applier has read the whole queue. A stop at no transaction is a stop for damage. */
    if (queue->stopped && queue->stopped_lsn == LSN_NONE) {
        facts->readable_lsn = lsn_min(facts->readable_lsn, queue->max_cmt_lsn);
    }
    if (scan->group_state->phase == GROUP_OPEN) {
        facts->dispatched_lsn =
            applied_in_flight(queue, &facts->progress, activity->applier_running);
    }
}

static bool read_locks(struct control *control, const struct group_state *group,
                       struct queue_activity *activity, struct error *err)
{
    for (size_t i = 0; i < group->queue_count; i++) {
        const char *name = group->queues[i].name;
        if (!control_is_locked(control, ROLE_APPLIER, name, &activity[i].applier_running, err) ||
            !control_is_locked(control, ROLE_PRODUCER, name, &activity[i].producer_running, err)) {
            return false;
        }
    }
    return true;
}

static bool has_same_queues(const struct group_state *a, const struct group_state *b)
{
    bool same = a->queue_count == b->queue_count && a->phase == b->phase;
    for (size_t i = 0; same && i < a->queue_count; i++) {
        same = strcmp(a->queues[i].name, b->queues[i].name) == 0;
    }
    return same;
}

static void judge_group(struct control *control, struct group_scan *scan,
                        struct queue_activity *activity, struct status_findings *findings,
                        struct status *status)
{
    const struct group_state *group = scan->group_state;
    for (size_t i = 0; i < group->queue_count; i++) {
        if (findings->target_error != NULL) {
            scan->facts[i].progress.watermark = group->queues[i].applied_lsn;
        }
        inspect_queue(control, scan, i, &activity[i]);
    }
    struct error *obstacle = arena_alloc(&status->arena, 1, sizeof *obstacle);
    findings->now_us = control_now_us(control);
    findings->verdict = verdict_decide(group, scan->facts);
    bool blocked = findings->target_error == NULL && findings->verdict.consistent &&
                   !forecast_can_finish(control, scan, findings->verdict.lsn,
                                        STATUS_LOCK_TIMEOUT_MS, obstacle);
    findings->obstacle = blocked ? obstacle : NULL;
    status_explain(findings, &status->arena, &status->groups[status->group_count++]);
}

/* Applied, published and received only rise, each behind the next. Read in that order, none is
 * ever seen beyond the one that limits it. */
static bool inspect_group(struct control *control, const struct group_state *group,
                          struct queue_activity *activity, const char *forced_reason,
                          struct status *status, struct error *err)
{
    struct group_scan *scan = group_scan_new(control, group, STATUS_LOCK_TIMEOUT_MS);
    struct error target_error = {0};
    bool target_read = group_scan_read_target(scan, control, STATUS_LOCK_TIMEOUT_MS, &target_error);
    struct feed_sign *signs = mem_zeroed(group->queue_count, sizeof *signs);
    struct group_state *later = group_state_load(control, group->name, err);
    bool ok = later != NULL && feeds_read(control, group, signs, err);
    if (ok) {
        scan->group_state = has_same_queues(group, later) ? later : group;
        struct status_findings findings = {
            .scan = scan,
            .activity = activity,
            .signs = signs,
            .target_error = target_read ? NULL : target_error.message,
            .forced_reason = forced_reason,
        };
        judge_group(control, scan, activity, &findings, status);
        ok = status_reads_explain(control, &findings, &status->arena,
                                  &status->groups[status->group_count - 1], err);
    }
    if (scan->is_unaudited) {
        status->groups[status->group_count - 1].schema_warning =
            schema_audit_why_not(scan->group_state);
    }
    group_scan_free(scan);
    group_state_free(later);
    free(signs);
    return ok;
}

static void keep_only(struct group_status *group, const char *name)
{
    for (size_t i = 0; i < group->queue_count; i++) {
        if (strcmp(group->queues[i].name, name) == 0) {
            group->queues += i;
            group->queue_count = 1;
            return;
        }
    }
}

/* Until a failover is run again nothing is applied, and the target is not ready for writes. */
static bool explain_failover(struct control *control, const struct group_state *state,
                             bool finished, struct arena *arena, struct group_status *group,
                             struct error *err)
{
    bool running = false;
    if (state->phase == GROUP_OPEN) {
        return true;
    }
    if (!finished && !control_is_locked(control, ROLE_FAILOVER, state->name, &running, err)) {
        return false;
    }
    if (finished || running) {
        group->failover = finished ? "finished" : "running";
        return true;
    }
    const char *way_back =
        state->phase == GROUP_CLOSING
            ? arena_format(arena, ", or go back with: lockstep modify %s reopen", state->name)
            : "";
    group->failover = "unfinished";
    group->recoverable = false;
    group->verdict = group->verdict == FORECAST_CONSISTENT ? FORECAST_BLOCKED : group->verdict;
    group->reason = arena_format(arena,
                                 "a failover is unfinished, so the target is not ready for writes; "
                                 "finish it with: lockstep failover %s%s%s%s",
                                 state->name, way_back, group->reason != NULL ? "; also, " : "",
                                 group->reason != NULL ? group->reason : "");
    return true;
}

static bool explain_alerts(struct control *control, struct arena *arena, struct group_status *group,
                           struct error *err)
{
    struct alert_outbox outbox;
    if (!alerts_read_outbox(control, group->name, arena, &outbox, err)) {
        return false;
    }
    if (outbox.last_error != NULL) {
        group->alert_error = arena_format(arena, "%" PRId64 " not yet delivered to alert_url: %s",
                                          outbox.count, outbox.last_error);
    }
    return true;
}

static bool add_group(struct control *control, const char *name, struct status *status,
                      struct error *err)
{
    struct group_state *state = group_state_load(control, name, err);
    if (state == NULL) {
        return false;
    }
    struct phase_point point = {0};
    struct queue_activity *activity = mem_zeroed(state->queue_count, sizeof *activity);
    bool ok = read_locks(control, state, activity, err) &&
              (state->phase != GROUP_FAILED_OVER || phase_load_point(control, state, &point, err));
    ok = ok && inspect_group(control, state, activity, point.forced_reason, status, err);
    if (ok) {
        struct group_status *group = &status->groups[status->group_count - 1];
        group->lsn_format = lsn_format_in_use();
        keep_only(group, name);
        ok = status_source_read(control, state, &status->arena, &group->source, err) &&
             explain_failover(control, state, point.finished, &status->arena, group, err) &&
             explain_alerts(control, &status->arena, group, err);
    }
    free(activity);
    phase_point_free(&point);
    group_state_free(state);
    return ok;
}

bool status_read(struct control *control, const char *name, struct status *status,
                 struct error *err)
{
    *status = (struct status){0};
    if (name != NULL) {
        status->groups = arena_alloc(&status->arena, 1, sizeof *status->groups);
        return add_group(control, name, status, err);
    }
    struct sql_rows *names = registry_groups(control, err);
    if (names == NULL) {
        return false;
    }
    status->groups = arena_alloc(&status->arena, sql_rows_count(names), sizeof *status->groups);
    bool ok = true;
    while (ok && sql_rows_next(names)) {
        ok = add_group(control, sql_rows_text(names, 0), status, err);
    }
    sql_rows_free(names);
    return ok;
}

void status_free(struct status *status)
{
    arena_free(&status->arena);
}
