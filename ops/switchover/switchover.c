/* Why nothing is lost:
 *
 * The source is fenced only once the target has caught up, and a session can override a fence, so
 * a write can arrive at any moment. Its slot therefore stays until a last look, after everything
 * else is ready, has found nothing above the point. Up to that look nobody has been told that the
 * target takes writes, and the reverse group is paused, so any failure is undone by opening the
 * group again: the target is still just the source at the point, and the slot still has the rest.
 * After it the stored stage lets a repeat only go forwards. */
#include "ops/switchover/state.h"

#include "base/log.h"
#include "base/lsn_text.h"
#include "base/text.h"
#include "coordinator/store/events.h"
#include "coordinator/store/phase.h"
#include "coordinator/stores.h"
#include "ops/common/write_fence.h"
#include "ops/reopen/reopen.h"

#include <stdlib.h>

/* The reverse group's source may be of another kind, and reading it changes how LSNs print. */
static bool on_reverse(bool (*step)(struct switchover *, struct error *), struct switchover *run,
                       struct error *err)
{
    enum lsn_format format = lsn_format_in_use();
    bool ok = step(run, err);
    lsn_format_use(format);
    return ok;
}

static bool record(struct switchover *run, enum switchover_state_stage stage, struct error *err)
{
    run->state.stage = stage;
    return switchover_state_write(run->control, run->options->group, &run->state, err);
}

static bool fence(const struct switchover *run, const char *database,
                  enum write_fence_action action, struct error *err)
{
    return (action != WRITE_FENCE_LIFT && run->options->leaves_unfenced) ||
           write_fence(run->control, database, action, run->options->timeout_ms, err);
}

static bool check_fence(const struct switchover *run, struct error *err)
{
    return fence(run, run->group_state->source, WRITE_FENCE_CHECK, err) ||
           error_hint(err, "to leave the source unfenced, add --no-fence; or %s",
                      err->hint[0] != '\0' ? err->hint : "fix the cause");
}

static bool is_same_kind(const struct switchover *run, bool *same, struct error *err)
{
    struct url source = {0};
    struct url target = {0};
    bool ok = control_resolve(run->control, run->group_state->source, &source, err) &&
              control_resolve(run->control, run->group_state->target, &target, err);
    *same = source.scheme == target.scheme;
    url_free(&target);
    url_free(&source);
    return ok;
}

/* Between different kinds of database, the failover's move past the rows has to do. */
static bool carry_sequences(struct switchover *run, bool rehearse, struct error *err)
{
    struct sequence_values values;
    bool same = false;
    if (!is_same_kind(run, &same, err)) {
        return false;
    }
    if (!same) {
        return true;
    }
    struct target *target = NULL;
    if (source_read_sequences(run->source, &run->report->arena, &values, err)) {
        target = stores_open_target(run->control, run->group_state, false, run->options->timeout_ms,
                                    err);
    }
    bool ok = target != NULL && target_carry_sequences(target, &values, rehearse,
                                                       &run->report->carried_sequences, err);
    target_free(target);
    return ok;
}

static bool fail_over(struct switchover *run, bool dry_run, struct error *err)
{
    const struct failover_options options = {
        .group = run->options->group,
        .dry_run = dry_run,
        .timeout_ms = run->options->timeout_ms,
        .is_planned = true,
    };
    struct failover_report *report = &run->report->failover;
    failover_report_free(report);
    if (!failover_run(run->control, &options, report, err)) {
        return false;
    }
    if (!report->consistent) {
        error_record(err, ERROR_INCONSISTENT, "%s", report->reason);
        return error_hint(err, "for more, run: lockstep status %s", options.group);
    }
    return group_state_refresh(run->control, &run->group_state, err);
}

static bool prove(struct switchover *run, struct error *err)
{
    char *found = NULL;
    bool ok = source_find_writes(run->source, &run->group_state->routes,
                                 run->group_state->failover_lsn, &found, err);
    if (ok && found != NULL) {
        error_record(err, ERROR_INCONSISTENT,
                     "THE SOURCE'S TABLES WERE WRITTEN after the group closed at LSN %s"
                     ": %s",
                     lsn_text(run->group_state->failover_lsn).text, found);
        ok = error_hint(err, "find and stop that writer, then try again");
    }
    free(found);
    return ok;
}

/* The stage is cleared last, so a repeat finishes this too. */
static bool go_back(struct switchover *run, struct error *err)
{
    struct control *control = run->control;
    struct error fenced = {0};
    /* First, since the application is waiting; but a source that is down must not keep the group
     * closed. */
    bool lifted = fence(run, run->group_state->source, WRITE_FENCE_LIFT, &fenced);
    bool ok = on_reverse(reverse_undo, run, err) &&
              phase_open(control, run->options->group, NULL, err) &&
              group_state_refresh(control, &run->group_state, err) &&
              reopen_locked(control, run->group_state, run->options->timeout_ms, err);
    if (ok && !lifted) {
        *err = fenced;
        return false;
    }
    run->state.reverse = ok ? NULL : run->state.reverse;
    return ok && record(run, SWITCHOVER_STATE_NONE, err);
}

/* Keeps the cause in `err`, and adds where the group now stands. False. */
static bool give_up(struct switchover *run, struct error *err)
{
    struct error trouble = {0};
    if (go_back(run, &trouble)) {
        event_report(run->control, run->options->group, "switchover", "undone: %s", err->message);
        return error_hint(err,
                          "do not write to the target: nothing is lost, and group %s replicates "
                          "again (restart any capture that run does not supervise); %s",
                          run->options->group, err->hint[0] != '\0' ? err->hint : "fix the cause");
    }
    log_error(&trouble);
    return error_hint(err,
                      "do not write to the target: nothing is lost, but the group is still closed "
                      "or the source still fenced; fix the cause, and run the same command again");
}

static bool prepare(struct switchover *run, struct error *err)
{
    run->state = (struct switchover_state){.reverse = run->options->reverse};
    return source_setup_check_named(run->group_state, err) &&
           source_state_check_readable(run->control, run->group_state, "a switchover", err) &&
           catch_up_check_group(run->group_state, err) && catch_up_open_source(run, err) &&
           catch_up_check_group(run->group_state, err) && on_reverse(reverse_check, run, err) &&
           check_fence(run, err) && carry_sequences(run, true, err) &&
           reverse_install_early(run, err) && catch_up_await(run, err) &&
           fail_over(run, true, err) && record(run, SWITCHOVER_STATE_BEGUN, err);
}

static bool hand_over(struct switchover *run, struct error *err)
{
    bool ok = (run->source != NULL || catch_up_open_source(run, err)) &&
              fence(run, run->group_state->source, WRITE_FENCE_RAISE, err) &&
              fail_over(run, false, err) && carry_sequences(run, false, err) &&
              catch_up_copy_large_objects(run, true, err) && on_reverse(reverse_set_up, run, err) &&
              prove(run, err);
    return ok ? record(run, SWITCHOVER_STATE_PROVEN, err) : give_up(run, err);
}

static bool finish(struct switchover *run, struct error *err)
{
    if (!fence(run, run->group_state->target, WRITE_FENCE_LIFT, err)) {
        return error_hint(err, "the target has everything; %s, and run the same command again",
                          err->hint[0] != '\0' ? err->hint : "fix the cause");
    }
    if (run->source == NULL) {
        run->source = source_setup_open(run->control, run->group_state, err);
    }
    if (run->source != NULL && source_remove(run->source, err) &&
        on_reverse(reverse_resume, run, err) && record(run, SWITCHOVER_STATE_DONE, err)) {
        event_report(run->control, run->options->group, "switchover", "done at LSN %s",
                     lsn_text(run->group_state->failover_lsn).text);
        return true;
    }
    error_record_context(err, "the target has everything, but the old source is not cleaned up");
    return error_hint(err, "fix the cause, and run the same command again");
}

static bool check_repeat(const struct switchover *run, struct error *err)
{
    const char *group = run->options->group;
    const char *reverse = run->state.reverse;
    if (run->state.stage == SWITCHOVER_STATE_NONE) {
        error_record(err, ERROR_INCONSISTENT, "it is already closed by a failover");
        return error_hint(err, "to replicate again, run: lockstep modify %s reopen", group);
    }
    if (text_equal(reverse, run->options->reverse)) {
        return true;
    }
    error_record(err, ERROR_INPUT, "its switchover was begun %s%s",
                 reverse != NULL ? "with --reverse " : "without --reverse",
                 reverse != NULL ? reverse : "");
    return error_hint(err, "repeat it the same way; a reverse group that is created later "
                           "needs a load");
}

static bool proceed(struct switchover *run, struct error *err)
{
    if (!stores_check_target_is_database(run->control, run->group_state, err)) {
        return false;
    }
    bool is_begun = run->state.stage == SWITCHOVER_STATE_BEGUN;
    if (is_begun && run->group_state->phase != GROUP_FAILED_OVER && !go_back(run, err)) {
        return false;
    }
    if (!(run->group_state->phase == GROUP_OPEN ? prepare(run, err) : check_repeat(run, err))) {
        return false;
    }
    run->report->was_done = run->state.stage > SWITCHOVER_STATE_BEGUN;
    return (run->report->was_done || hand_over(run, err)) &&
           (run->state.stage == SWITCHOVER_STATE_DONE || finish(run, err));
}

bool switchover_run(struct control *control, const struct switchover_options *options,
                    struct switchover_report *report, struct error *err)
{
    *report = (struct switchover_report){0};
    struct switchover run = {control, options, report,
                             .group_state = group_state_load_group(control, options->group, err)};
    if (run.group_state == NULL) {
        return false;
    }
    struct control_lock *lock =
        control_lock(control, ROLE_FAILOVER, options->group, options->timeout_ms, err);
    bool ok = lock != NULL && group_state_refresh(control, &run.group_state, err) &&
              switchover_state_read(control, options->group, &report->arena, &run.state, err) &&
              proceed(&run, err);
    report->lsn = run.group_state->failover_lsn;
    report->reverse = run.state.reverse;
    source_free(run.source);
    group_state_free(run.group_state);
    control_unlock(lock);
    return ok || error_wrap(err, "cannot switch group %s over", options->group);
}

void switchover_report_free(struct switchover_report *report)
{
    failover_report_free(&report->failover);
    arena_free(&report->arena);
}
