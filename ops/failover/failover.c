/* Why the point is safe, whatever else is running or frozen:
 *
 * Once every epoch at the target has been raised, nothing that was dispatched before can commit,
 * and an applier that starts again reads that the group is closing and dispatches nothing. So the
 * progress that is read afterwards is final until we drain. The queues are closed first, so what
 * they hold is final too. The point comes from those two alone, and is stored before anything is
 * applied on the strength of it. */
#include "ops/failover/failover.h"

#include "applier/applier.h"
#include "base/clock.h"
#include "base/crash.h"
#include "base/log.h"
#include "base/lsn_text.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/failover_record.h"
#include "coordinator/rules/move.h"
#include "coordinator/schema_audit.h"
#include "coordinator/store/phase.h"
#include "coordinator/store/samples.h"
#include "coordinator/store/switchover_state.h"
#include "coordinator/stores.h"
#include "ops/common/forecast.h"
#include "ops/common/group_scan.h"
#include "ops/common/write_fence.h"
#include "ops/reopen/reopen.h"

#include <stdlib.h>

struct failover {
    struct control *control;
    const struct failover_options *options;
    struct group_state *group_state;
    struct group_scan *scan;
    struct verdict verdict;
    struct phase_point point;
};

static bool is_left_out(const struct failover_options *options, const char *queue)
{
    return text_is_among(queue, options->without, options->without_count);
}

static bool check_options(const struct failover_options *options, const struct group_state *group,
                          struct error *err)
{
    for (size_t i = 0; i < options->without_count; i++) {
        if (group_state_queue(group, options->without[i]) == NULL) {
            error_record(err, ERROR_INPUT, "group %s has no queue %s", group->name,
                         options->without[i]);
            return error_hint(err, "see its queues with: lockstep status %s", group->name);
        }
    }
    for (size_t i = 0; i < group->queue_count; i++) {
        if (!is_left_out(options, group->queues[i].name)) {
            return true;
        }
    }
    error_record(err, ERROR_INPUT, "group %s has no queue%s to take a failover LSN from",
                 group->name, group->queue_count > 0 ? " left" : "");
    return error_hint(err, "a failover needs at least one queue that is not left out");
}

/* Counting a queue as lost when it is only busy would give up transactions for good. */
static bool check_not_busy(const struct failover *run, size_t index, struct error *err)
{
    const char *name = run->group_state->queues[index].name;
    const struct error *fault = &run->scan->stores[index].fault;
    if (!error_is_transient(fault) || is_left_out(run->options, name)) {
        return true;
    }
    *err = *fault;
    return error_hint(err, "run failover again, or leave the queue out with --without %s", name);
}

/* The first barrier that a queue which is left out lacks, or with --before-ddl has stopped at. */
static lsn_t find_impassable(const struct failover *run, size_t index)
{
    const struct queue_state *queue = &run->group_state->queues[index];
    const struct verdict_queue *facts = &run->scan->facts[index];
    if (run->options->before_ddl && facts->has_refused_barrier) {
        return queue->stopped_lsn;
    }
    return facts->left_out ? group_scan_next_barrier(run->scan, verdict_complete_lsn(queue, facts))
                           : LSN_NONE;
}

enum frames_to_check {
    ALL_FRAMES,
    NEW_FRAMES, /* Those that have come since the last assessment. */
};

/* Reads the control store, the queues and the target afresh, and gives the verdict on them. */
static bool assess(struct failover *run, enum frames_to_check frames, struct error *err)
{
    const struct failover_options *options = run->options;
    struct group_state *group = group_state_load_group(run->control, options->group, err);
    if (group == NULL || !check_options(options, group, err)) {
        group_state_free(group);
        return false;
    }
    struct group_scan *scan = group_scan_new(run->control, group, options->timeout_ms);
    if (frames == NEW_FRAMES) {
        group_scan_resume(scan, run->scan);
    }
    group_scan_free(run->scan);
    group_state_free(run->group_state);
    run->scan = scan;
    run->group_state = group;
    run->scan->audits_afresh = true;
    if (!group_scan_read_target(run->scan, run->control, options->timeout_ms, err)) {
        return false;
    }
    for (size_t i = 0; i < run->group_state->queue_count; i++) {
        group_scan_scan(run->scan, i);
        if (!check_not_busy(run, i, err)) {
            return false;
        }
        const char *name = run->group_state->queues[i].name;
        bool left_out = is_left_out(options, name);
        if (run->scan->stores[i].queue == NULL && !left_out &&
            stores_is_elsewhere(run->control, &run->group_state->queues[i])) {
            *err = run->scan->stores[i].fault;
            err->kind = ERROR_FAILED;
            return error_hint(err,
                              "its applier is running: run failover where every store can be "
                              "opened, or if the store is lost, stop that applier; or leave the "
                              "queue out with --without %s",
                              name);
        }
        run->scan->facts[i].left_out = left_out && run->group_state->phase != GROUP_FAILED_OVER;
    }
    for (size_t i = 0; i < run->group_state->queue_count; i++) {
        run->scan->facts[i].impassable_lsn = find_impassable(run, i);
    }
    run->verdict = verdict_decide(run->group_state, run->scan->facts);
    return true;
}

static bool may_proceed(const struct failover *run)
{
    return run->verdict.consistent || run->options->force || run->options->without_count > 0;
}

static bool close_queues(struct failover *run, struct error *err)
{
    for (size_t i = 0; i < run->group_state->queue_count; i++) {
        struct group_scan_store *store = &run->scan->stores[i];
        if (store->queue == NULL || queue_set_closed(store->queue, true, err)) {
            CRASH_POINT("failover.queue_closed");
            continue;
        }
        /* What such a queue may yet receive cannot move a stored point. */
        if (store->fault.kind == ERROR_NONE && !run->scan->facts[i].left_out) {
            return error_wrap(err, "closing queue %s", run->group_state->queues[i].name);
        }
        log_warning("queue %s could not be closed: %s", run->group_state->queues[i].name,
                    err->message);
    }
    return true;
}

static bool fence_target(struct failover *run, struct error *err)
{
    struct target *target =
        stores_open_target(run->control, run->group_state, false, run->options->timeout_ms, err);
    bool ok =
        target != NULL && (!control_has_leases(run->control) || target_end_copies(target, err));
    for (size_t i = 0; ok && i < run->group_state->queue_count; i++) {
        int64_t epoch = 0;
        struct progress progress = {0};
        ok = target_claim(target, run->group_state->queues[i].name, &epoch, &progress, err) &&
             CRASH_POINT("failover.epoch_raised");
        progress_free(&progress);
    }
    target_free(target);
    return ok;
}

/* Killed in here, the group stays closing: nothing is applied until a repeat or a reopen. */
static bool close_group(struct failover *run, struct error *err)
{
    const char *group = run->options->group;
    if (!phase_close(run->control, group, err)) {
        return false;
    }
    CRASH_POINT("failover.closing");
    if (close_queues(run, err) && fence_target(run, err) && CRASH_POINT("failover.fenced") &&
        assess(run, NEW_FRAMES, err)) {
        return true;
    }
    return error_hint(err,
                      "%s run failover again, or go back to replicating with: "
                      "lockstep modify %s reopen",
                      err->kind == ERROR_HELD ? "resume or end the process that has the lock, then"
                                              : "fix that, then",
                      group);
}

static bool describe_point(struct failover *run, const char *forced_reason, struct error *err)
{
    size_t count = run->group_state->queue_count;
    struct group_scan_tally tally = {.point = run->verdict.lsn};
    run->point = (struct phase_point){
        .lsn = run->verdict.lsn,
        .forced_reason = mem_strdup(forced_reason),
        .stranded = mem_zeroed(count, sizeof *run->point.stranded),
    };
    for (size_t i = 0; i < count; i++) {
        tally.stranded = 0;
        group_scan_tally(run->scan, i, &tally);
        if (!check_not_busy(run, i, err)) {
            return false;
        }
        run->point.stranded[i] = tally.stranded;
    }
    run->point.time_us = tally.known_time_us;
    return true;
}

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
    const struct schema_audit audit = {run->control, group, target, timeout_ms};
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
    if (!fence_target(run, &ignored) || !assess(run, NEW_FRAMES, &ignored)) {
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
    bool ok = describe_point(run, stored.forced_reason, err) &&
              phase_lower_point(run->control, run->group_state, &run->point, err) &&
              CRASH_POINT("barrier.point_lowered");
    phase_point_free(&stored);
    return ok;
}

static bool drain(struct failover *run, struct error *err)
{
    bool has_arrived = drain_queues(run, err) || (run->options->before_ddl &&
                                                  lower_point(run, err) && drain_queues(run, err));
    /* The drain itself can skip a transaction or ignore a conflict. */
    return has_arrived && assess(run, NEW_FRAMES, err) && check_drained(run, err) &&
           correct_positions(run, err) && CRASH_POINT("failover.positions_corrected") &&
           audit_drained(run, err) &&
           phase_store_verdict(run->control, run->group_state->name, &run->verdict, err) &&
           CRASH_POINT("failover.verdict_stored");
}

static bool fail_over(struct failover *run, enum failover_outcome *outcome, struct error *err)
{
    bool dry_run = run->options->dry_run;
    *outcome = dry_run ? FAILOVER_FORECAST : FAILOVER_DONE;
    if (!assess(run, ALL_FRAMES, err)) {
        return false;
    }
    if (run->scan->is_unaudited) {
        log_warning(
            "the schema of group %s is not audited yet: no capture has stored the source's schema",
            run->group_state->name);
    }
    if (run->group_state->phase == GROUP_FAILED_OVER) {
        return phase_load_point(run->control, run->group_state, &run->point, err) &&
               (dry_run || drain(run, err));
    }
    if (!dry_run && may_proceed(run) && !close_group(run, err)) {
        return false;
    }
    if (!describe_point(run, verdict_reason(&run->verdict, NULL), err)) {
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
           CRASH_POINT("failover.point_stored") && drain(run, err);
}

static lsn_t highest_received(const struct failover *run)
{
    lsn_t lsn = run->point.lsn;
    for (size_t i = 0; i < run->group_state->queue_count; i++) {
        lsn = lsn_max(lsn, run->group_state->queues[i].max_cmt_lsn);
    }
    return lsn;
}

static bool promote(const struct failover *run, struct failover_report *report, struct error *err)
{
    struct facts samples = {0};
    const struct promotion_request request = {
        .routes = &run->group_state->routes,
        .lsn = run->point.lsn,
        .sequence_gap = run->options->is_planned ? 0 : run->group_state->settings.sequence_gap,
        .samples = &samples,
        .received_lsn = highest_received(run),
        .now_us = clock_wall_us(),
        .is_finished = run->point.finished,
        .is_planned = run->options->is_planned,
    };
    struct target *target =
        stores_open_target(run->control, run->group_state, false, run->options->timeout_ms, err);
    bool ok = target != NULL && samples_read(run->control, run->group_state, &samples, err) &&
              target_promote(target, &request, &report->arena, &report->promotion, err);
    facts_free(&samples);
    target_free(target);
    /* A switchover can still be undone here, and lifts the fence when it no longer can. */
    ok = ok &&
         (run->options->is_planned || write_fence(run->control, run->group_state->target,
                                                  WRITE_FENCE_LIFT, run->options->timeout_ms, err));
    if (ok) {
        CRASH_POINT("failover.promoted");
        return phase_finish(run->control, run->group_state->name, err) &&
               CRASH_POINT("failover.finished") &&
               failover_record_refresh(run->control, run->group_state->name, err);
    }
    error_record_context(err, "group %s has reached LSN %s, but is not ready for writes",
                         run->group_state->name, lsn_text(run->point.lsn).text);
    return error_hint(err, "%s; then run again: lockstep failover %s",
                      err->hint[0] != '\0' ? err->hint : "fix the cause", run->group_state->name);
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
         (report->outcome != FAILOVER_DONE || promote(&run, report, err));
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
