/* Why the point is safe, whatever else is running or frozen:
 *
 * Once every epoch at the target has been raised, nothing that was dispatched before can commit,
 * and an applier that starts again reads that the group is closing and dispatches nothing. So the
 * progress that is read afterwards is final until we drain. The queues are closed first, so what
 * they hold is final too. The point comes from those two alone, and is stored before anything is
 * applied on the strength of it. */
#include "ops/failover/failover.h"

#include "base/crash.h"
#include "base/log.h"
#include "coordinator/failover_record.h"
#include "coordinator/schema_audit.h"
#include "coordinator/store/switchover_state.h"
#include "ops/common/forecast.h"
#include "ops/failover/steps.h"
#include "ops/reopen/reopen.h"

static bool may_proceed(const struct failover *run)
{
    return run->verdict.consistent || run->options->force || run->options->without_count > 0;
}

static bool fail_over(struct failover *run, enum failover_outcome *outcome, struct error *err)
{
    bool dry_run = run->options->dry_run;
    *outcome = dry_run ? FAILOVER_FORECAST : FAILOVER_DONE;
    if (!failover_assess(run, ALL_FRAMES, err)) {
        return false;
    }
    if (run->scan->is_unaudited) {
        log_warning("the schema of group %s is %s", run->group_state->name,
                    schema_audit_why_not(run->group_state));
    }
    if (run->group_state->phase == GROUP_FAILED_OVER) {
        return phase_load_point(run->control, run->group_state, &run->point, err) &&
               (dry_run || failover_drain(run, err));
    }
    if (!dry_run && may_proceed(run) && !failover_close(run, err)) {
        return false;
    }
    if (!failover_describe_point(run, verdict_reason(&run->verdict, NULL), err)) {
        return false;
    }
    if (dry_run) {
        return true;
    }
    if (!may_proceed(run)) {
        *outcome = FAILOVER_REFUSED;
        return run->group_state->phase == GROUP_OPEN ||
               reopen_locked(run->control, run->group_state, run->options->timeout_ms, err);
    }
    return phase_store_point(run->control, run->group_state, &run->point, err) &&
           CRASH_POINT("failover.point_stored") && failover_drain(run, err);
}

static void fill_report(const struct failover *run, struct failover_report *report)
{
    struct arena *arena = &report->arena;
    const char *reason = verdict_reason(&run->verdict, run->point.forced_reason);
    report->group = arena_strdup(arena, run->group_state->name);
    report->consistent = reason == NULL;
    report->reason = arena_strdup(arena, reason);
    report->lsn = run->point.lsn;
    report->time_us = run->point.time_us;
    report->queue_count = run->group_state->queue_count;
    report->queues = arena_alloc(arena, report->queue_count, sizeof *report->queues);
    for (size_t i = 0; i < report->queue_count; i++) {
        const struct queue_state *queue = &run->group_state->queues[i];
        const struct verdict_queue *facts = &run->scan->facts[i];
        const struct error *fault = &run->scan->stores[i].fault;
        lsn_t through = lsn_min(applied_through(queue, &facts->progress), report->lsn);
        report->queues[i] = (struct failover_queue){
            .name = arena_strdup(arena, queue->name),
            .applied_lsn = lsn_max(through, facts->progress.highest_lsn),
            .stranded = run->point.stranded[i],
            .fault = fault->kind == ERROR_NONE ? NULL : arena_strdup(arena, fault->message),
        };
    }
}

bool failover_run(struct control *control, const struct failover_options *options,
                  struct failover_report *report, struct error *err)
{
    *report = (struct failover_report){0};
    struct failover run = {.control = control, .options = options};
    struct control_lock *lock = NULL;
    failover_record_check_control(control, options->group);
    run.group_state = group_state_load_group(control, options->group, err);
    bool ok = run.group_state != NULL;
    if (ok && !options->dry_run && !options->is_planned) {
        lock = control_lock(control, ROLE_FAILOVER, options->group, options->timeout_ms, err);
        ok = lock != NULL && switchover_state_abandon(control, options->group, err);
    }
    ok = ok && fail_over(&run, &report->outcome, err) &&
         (report->outcome != FAILOVER_DONE || failover_promote(&run, report, err));
    if (ok) {
        fill_report(&run, report);
        report->is_blocked = options->dry_run &&
                             (may_proceed(&run) || run.group_state->phase == GROUP_FAILED_OVER) &&
                             !forecast_can_finish(control, run.scan, report->lsn,
                                                  options->timeout_ms, &report->obstacle);
    }
    phase_point_free(&run.point);
    group_scan_free(run.scan);
    group_state_free(run.group_state);
    control_unlock(lock);
    return ok;
}

void failover_report_free(struct failover_report *report)
{
    arena_free(&report->arena);
}
