/* A failover with no control store and no queues. Nothing can be drained, so the point is where the
 * target stands, and the verdict is the usual one for queues that hold nothing.
 *
 * Once the target is fenced, its progress and its record are final. So a repeat comes to the same
 * point and verdict without either being stored. */
#include "ops/failover/failover.h"

#include "base/crash.h"
#include "base/mem.h"
#include "coordinator/rules/recorded_group.h"
#include "coordinator/verdict_facts.h"
#include "ops/common/write_fence.h"
#include "targets/copies.h"
#include "targets/record.h"

struct lone_failover {
    const struct failover_options *options;
    struct url url;
    struct target *target;
    struct target_record record;
    struct recorded_group group;
    struct verdict_queue *facts; /* In the record's arena. */
    struct table_copies copies;
    struct verdict verdict;
};

static bool open_target(struct lone_failover *run, bool read_only, struct error *err)
{
    const struct target_options options = {
        .group = run->options->group,
        .read_only = read_only,
        .lock_timeout_ms = run->options->timeout_ms,
    };
    target_free(run->target);
    run->target = target_open(&run->url, &options, err);
    return run->target != NULL;
}

static void forget(struct lone_failover *run)
{
    for (size_t i = 0; i < run->group.state.queue_count; i++) {
        progress_free(&run->facts[i].progress);
    }
    run->group = (struct recorded_group){0};
    table_copies_free(&run->copies);
}

static bool read_all(struct lone_failover *run, struct error *err)
{
    forget(run);
    if (!target_read_record(run->target, &run->record, err)) {
        return false;
    }
    run->group = recorded_group_from_facts(run->options->group, &run->record.facts);
    const struct group_state *state = &run->group.state;
    run->facts = arena_alloc(&run->record.facts.arena, state->queue_count, sizeof *run->facts);
    if (state->queue_count == 0) {
        error_record(err, ERROR_INPUT, "%s has no record of a group %s", run->url.display,
                     run->options->group);
        return error_hint(err, "check the name and the URL; a target gets its record when an "
                               "applier or a load of this version first reaches it");
    }
    return verdict_facts_read_progress(run->target, state, run->facts, err) &&
           target_read_copies(run->target, &run->copies, err);
}

static bool assess(struct lone_failover *run, struct error *err)
{
    bool ok = target_read_begin(run->target, err) && read_all(run, err);
    target_rollback(run->target);
    if (ok) {
        lsn_format_use(run->group.lsn_format);
        verdict_facts_place_copies(&run->group.state, &run->copies, run->facts);
        run->facts[0].lost_copy = run->group.lost_copy;
        run->facts[0].difference = run->group.difference;
        run->verdict = verdict_decide(&run->group.state, run->facts);
    }
    return ok;
}

static bool is_finished(const struct lone_failover *run)
{
    return run->record.stage == TARGET_PROMOTED || run->group.state.phase == GROUP_FAILED_OVER;
}

static bool may_proceed(const struct lone_failover *run)
{
    return run->verdict.consistent || run->options->force || is_finished(run) ||
           run->record.stage == TARGET_PROMOTING;
}

/* The samples can be older than the rows, so the margin has to cover the log in between. */
static lsn_t highest_at_target(const struct lone_failover *run)
{
    lsn_t lsn = run->verdict.lsn;
    for (size_t i = 0; i < run->group.state.queue_count; i++) {
        const struct verdict_queue *facts = &run->facts[i];
        lsn = lsn_max(lsn, progress_top(&facts->progress));
        lsn = lsn_max(lsn, facts->latest_copy != NULL ? facts->latest_copy->lsn : LSN_NONE);
    }
    return lsn;
}

static bool advance(struct lone_failover *run, enum target_stage stage, struct error *err)
{
    return run->record.stage >= stage || target_set_stage(run->target, &run->record, stage, err);
}

static bool promote(struct lone_failover *run, struct failover_report *report, struct error *err)
{
    const struct promotion_request request = {
        .routes = &run->group.state.routes,
        .lsn = run->verdict.lsn,
        .sequence_gap = run->group.state.settings.sequence_gap,
        .samples = &run->record.facts,
        .received_lsn = highest_at_target(run),
        .now_us = run->record.fenced_us,
        .is_finished = is_finished(run),
        .has_old_samples = run->group.state.phase != GROUP_FAILED_OVER,
    };
    return advance(run, TARGET_PROMOTING, err) && CRASH_POINT("failover.target_accepted") &&
           target_promote(run->target, &request, &report->arena, &report->promotion, err) &&
           write_fence_at(&run->url, WRITE_FENCE_LIFT, run->options->timeout_ms, err) &&
           CRASH_POINT("failover.target_promoted") && advance(run, TARGET_PROMOTED, err) &&
           CRASH_POINT("failover.target_finished");
}

/* A refusal leaves the target as it was, so that appliers which live on can still make it whole. */
static bool fail_over(struct lone_failover *run, struct failover_report *report, struct error *err)
{
    report->outcome = FAILOVER_REFUSED;
    if (!may_proceed(run) && run->record.stage == TARGET_FOLLOWING) {
        return true;
    }
    bool ok = open_target(run, false, err) && target_fence(run->target, err) && assess(run, err);
    if (ok && run->record.stage == TARGET_FOLLOWING) {
        ok = error_set(err, ERROR_HELD, "another command has lifted the fence");
    }
    if (ok && !may_proceed(run)) {
        return target_set_stage(run->target, &run->record, TARGET_FOLLOWING, err);
    }
    report->outcome = FAILOVER_DONE;
    if (ok && promote(run, report, err)) {
        return true;
    }
    error_record_context(err, "the target of group %s is not ready for writes",
                         run->options->group);
    return error_hint(err, "%s; then run the same command again",
                      err->hint[0] != '\0' ? err->hint : "fix the cause");
}

static void fill_report(const struct lone_failover *run, struct failover_report *report)
{
    struct arena *arena = &report->arena;
    const struct group_state *state = &run->group.state;
    const char *reason = verdict_reason(&run->verdict, run->group.forced_reason);
    report->group = arena_strdup(arena, state->name);
    report->consistent = reason == NULL;
    report->reason = arena_strdup(arena, reason);
    report->lsn = run->verdict.lsn;
    report->queue_count = state->queue_count;
    report->queues = arena_alloc(arena, report->queue_count, sizeof *report->queues);
    for (size_t i = 0; i < report->queue_count; i++) {
        const struct progress *progress = &run->facts[i].progress;
        lsn_t through = applied_through(&state->queues[i], progress);
        report->queues[i] = (struct failover_queue){
            .name = arena_strdup(arena, state->queues[i].name),
            .applied_lsn = lsn_max(lsn_min(through, report->lsn), progress->highest_lsn),
        };
        if (progress->highest_lsn <= report->lsn && progress->source_time_us > report->time_us) {
            report->time_us = progress->source_time_us;
        }
    }
}

static void forecast(const struct lone_failover *run, struct failover_report *report)
{
    report->is_blocked =
        may_proceed(run) && !target_check_promotion(run->target, &run->group.state.routes,
                                                    &run->record.facts, &report->obstacle);
    if (report->is_blocked) {
        report->obstacle.kind = ERROR_FAILED;
        error_record_context(&report->obstacle, "a failover would fail");
    }
}

bool failover_target_alone(const char *url, const struct failover_options *options,
                           struct failover_report *report, struct error *err)
{
    *report = (struct failover_report){.outcome = FAILOVER_FORECAST, .is_target_alone = true};
    struct lone_failover run = {.options = options};
    /* Read-only at first, so that a wrong database is left as it is. */
    bool ok = url_resolve(url, NULL, &run.url, err) && open_target(&run, true, err) &&
              assess(&run, err) && (options->dry_run || fail_over(&run, report, err));
    if (ok) {
        fill_report(&run, report);
    }
    if (ok && options->dry_run) {
        forecast(&run, report);
    }
    forget(&run);
    facts_free(&run.record.facts);
    target_free(run.target);
    url_free(&run.url);
    return ok;
}
