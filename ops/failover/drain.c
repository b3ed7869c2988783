/* Brings every queue to the stored point. */
#include "ops/failover/steps.h"

#include "applier/applier.h"
#include "base/crash.h"
#include "base/lsn_text.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/rules/move.h"
#include "coordinator/schema_audit.h"
#include "coordinator/stores.h"

#include <stdlib.h>

static bool is_drained(const struct failover *run, size_t index)
{
    return verdict_is_drained(&run->group_state->queues[index], &run->scan->facts[index],
                              run->point.lsn);
}

static bool has_move_ahead(const struct failover *run)
{
    for (size_t i = 0; i < run->group_state->queue_count; i++) {
        const struct queue_state *queue = &run->group_state->queues[i];
        if (move_next(queue, applied_through(queue, &run->scan->facts[i].progress)) <
            run->point.lsn) {
            return true;
        }
    }
    return false;
}

/* The queues that are to be drained together, and the LSN that they can all reach. In mode=atomic,
 * or with a barrier or a move to come, that is all that are short of the point, so the target stays
 * whole unless one of them ends sooner. */
static void plan_drain(const struct failover *run, const char **names,
                       struct applier_options *options)
{
    const struct group_state *group = run->group_state;
    bool together = group->settings.mode == MODE_ATOMIC || has_move_ahead(run) ||
                    group_scan_next_barrier(run->scan, LSN_NONE) != LSN_NONE;
    *options = (struct applier_options){
        .mode = APPLIER_DRAIN,
        .drained = names,
        .drain_lsn = run->point.lsn,
        .retry_for_ms = run->options->timeout_ms,
    };
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        if (!is_drained(run, i) && (options->drained_count == 0 || together)) {
            names[options->drained_count++] = queue->name;
            options->queue = names[0];
            options->drain_lsn =
                lsn_min(options->drain_lsn, verdict_complete_lsn(queue, &run->scan->facts[i]));
        }
    }
}

/* A queue that the drain has left short of its LSN; or NULL. */
static const char *find_short(const struct failover *run, const struct applier_options *options)
{
    for (size_t i = 0; i < run->group_state->queue_count; i++) {
        const struct queue_state *queue = &run->group_state->queues[i];
        if (text_is_among(queue->name, options->drained, options->drained_count) &&
            !verdict_is_drained(queue, &run->scan->facts[i], options->drain_lsn)) {
            return queue->name;
        }
    }
    return NULL;
}

/* The target, not the applier, says whether a drain succeeded. */
static bool run_drain(struct failover *run, const struct applier_options *options,
                      struct error *err)
{
    struct applier_report report = {0};
    struct error cause = {0};
    bool ran = applier_run(run->control, options, &report, &cause);
    if (!group_scan_read_target(run->scan, run->control, run->options->timeout_ms, err)) {
        return false;
    }
    const char *name = find_short(run, options);
    if (name == NULL) {
        CRASH_POINT("failover.queue_drained");
        return true;
    }
    if (ran) {
        error_record(&cause, ERROR_FAILED, "queue %s stopped before that LSN", name);
    }
    *err = cause;
    error_record_context(err, "failover of group %s to LSN %s is not finished",
                         run->group_state->name, lsn_text(run->point.lsn).text);
    return error_hint(err, "fix the cause, then run again: lockstep failover %s%s%s",
                      run->group_state->name, cause.hint[0] != '\0' ? "; the queue's hint: " : "",
                      cause.hint);
}

/* Each drain finishes at least one queue. */
static bool drain_queues(struct failover *run, struct error *err)
{
    const char **names = (const char **)mem_zeroed(run->group_state->queue_count, sizeof *names);
    struct applier_options options;
    do {
        plan_drain(run, names, &options);
    } while (options.drained_count > 0 && run_drain(run, &options, err));
    free((void *)names);
    return options.drained_count == 0;
}

/* mcgsync may remember more than a lost queue still has, and must not open the gate with that
 * after a reopen. */
static bool correct_positions(struct failover *run, struct error *err)
{
    for (size_t i = 0; i < run->group_state->queue_count; i++) {
        const struct queue_state *queue = &run->group_state->queues[i];
        struct phase_position position = {
            .complete_lsn = verdict_complete_lsn(queue, &run->scan->facts[i]),
            .applied_lsn = applied_through(queue, &run->scan->facts[i].progress),
        };
        if ((position.complete_lsn != queue->max_cmt_lsn ||
             position.applied_lsn != queue->applied_lsn) &&
            !phase_set_position(run->control, run->group_state->name, queue->name, &position,
                                err)) {
            return false;
        }
    }
    return true;
}

/* The verdict says only that the point can be reached. A queue that could not be read a moment ago
 * looked drained, and may not be now. */
static bool check_drained(const struct failover *run, struct error *err)
{
    for (size_t i = 0; i < run->group_state->queue_count; i++) {
        if (!is_drained(run, i)) {
            error_record(err, ERROR_FAILED, "queue %s has not reached LSN %s yet",
                         run->group_state->queues[i].name, lsn_text(run->point.lsn).text);
            return error_hint(err, "run again: lockstep failover %s", run->group_state->name);
        }
    }
    return true;
}

/* Schema changes that were on their way may have kept the schemas from being compared so far. A
 * control store that was rebuilt after the failover knows no source to compare with. */
static bool audit_drained(struct failover *run, struct error *err)
{
    const struct group_state *group = run->group_state;
    if (group->source == NULL || group->settings.ddl == DDL_OFF || run->options->is_planned ||
        run->point.finished || run->point.forced_reason != NULL || group->source_identity == NULL) {
        return true;
    }
    int timeout_ms = run->options->timeout_ms;
    struct schema_outcome outcome = {0};
    struct target *target = stores_open_target(run->control, group, true, timeout_ms, err);
    const struct schema_audit audit = {run->control, group, target, timeout_ms, NULL};
    bool ok = target != NULL && schema_audit_read(&audit, false, &outcome, err);
    target_free(target);
    run->point.forced_reason = outcome.sentence;
    return ok && (outcome.sentence == NULL ||
                  phase_store_objection(run->control, group->name, outcome.sentence, err));
}

/* After a drain has failed: if that was at a schema change, moves the point to just below it. The
 * fence comes first, so that no replay of it can still commit. */
static bool lower_point(struct failover *run, struct error *err)
{
    struct error ignored;
    if (!failover_fence_target(run, &ignored) || !failover_assess(run, NEW_FRAMES, &ignored)) {
        return false;
    }
    size_t at = 0;
    while (at < run->group_state->queue_count && run->scan->facts[at].impassable_lsn == LSN_NONE) {
        at++;
    }
    if (at == run->group_state->queue_count ||
        run->scan->facts[at].impassable_lsn > run->point.lsn) {
        return false;
    }
    struct phase_point stored = run->point;
    run->verdict.lsn = run->scan->facts[at].impassable_lsn - 1;
    bool ok = failover_describe_point(run, stored.forced_reason, err) &&
              phase_lower_point(run->control, run->group_state, &run->point, err) &&
              CRASH_POINT("barrier.point_lowered");
    phase_point_free(&stored);
    return ok;
}

bool failover_drain(struct failover *run, struct error *err)
{
    bool has_arrived = drain_queues(run, err) || (run->options->before_ddl &&
                                                  lower_point(run, err) && drain_queues(run, err));
    /* The drain itself can skip a transaction or ignore a conflict. */
    return has_arrived && failover_assess(run, NEW_FRAMES, err) && check_drained(run, err) &&
           correct_positions(run, err) && CRASH_POINT("failover.positions_corrected") &&
           audit_drained(run, err) &&
           phase_store_verdict(run->control, run->group_state->name, &run->verdict, err) &&
           CRASH_POINT("failover.verdict_stored");
}
