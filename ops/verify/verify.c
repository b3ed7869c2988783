#include "ops/verify/state.h"

#include "base/clock.h"
#include "base/lsn_text.h"
#include "capture/column_check.h"
#include "capture/schema_facts.h"
#include "coordinator/failover_record.h"
#include "coordinator/store/events.h"
#include "coordinator/store/phase.h"
#include "coordinator/stores.h"
#include "ops/common/consistent_snapshot.h"

#define NOT_DIVERGED INT64_C(-1)

/* How often the group and each queue had diverged by the LSN compared. Only the first reason is
 * stored, so it is by these counts that a later divergence is seen, and left standing. */
struct divergences {
    int64_t of_group;
    int64_t *of_queues;
    const char *reason; /* NULL if nothing had. */
};

const char *verify_kind_name(enum verify_kind kind)
{
    static const char *const names[] = {
        [VERIFY_MISSING] = "missing", [VERIFY_EXTRA] = "extra", [VERIFY_CHANGED] = "changed"};
    return names[kind];
}

int64_t verify_difference_count(const struct verify_table *table)
{
    return table->counts[VERIFY_MISSING] + table->counts[VERIFY_EXTRA] +
           table->counts[VERIFY_CHANGED];
}

bool verify_table_is_equal(const struct verify_table *table)
{
    return table->problem == NULL && (table->repaired || verify_difference_count(table) == 0);
}

size_t verify_unequal_count(const struct verify_report *report)
{
    size_t count = 0;
    for (size_t i = 0; i < report->table_count; i++) {
        count += verify_table_is_equal(&report->tables[i]) ? 0 : 1;
    }
    return count;
}

/* Leaves the first reason in *reason, and unless `counts` is NULL, each queue's count there. */
static bool read_diverged(struct verify *verify, struct target *target, int64_t *counts,
                          const char **reason, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < verify->group_state->queue_count; i++) {
        const char *queue = verify->group_state->queues[i].name;
        struct progress progress;
        ok = target_read_progress(target, queue, &progress, err);
        if (*reason == NULL) {
            *reason = arena_strdup(&verify->report->arena, progress.diverged);
        }
        if (ok && counts != NULL) {
            counts[i] = NOT_DIVERGED;
            ok = progress.diverged == NULL ||
                 target_count_divergences(target, queue, &counts[i], err);
        }
        progress_free(&progress);
    }
    return ok;
}

static bool clear_diverged(struct verify *verify, const struct divergences *seen, struct error *err)
{
    const struct group_state *group = verify->group_state;
    struct target *target =
        stores_open_target(verify->control, group, false, verify->options->timeout_ms, err);
    bool ok = target != NULL;
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        ok = seen->of_queues[i] == NOT_DIVERGED ||
             target_clear_diverged(target, group->queues[i].name, seen->of_queues[i], err);
    }
    target_free(target);
    return ok && phase_clear_counted(verify->control, group->name, seen->of_group, err);
}

static bool conclude(struct verify *verify, const struct divergences *seen, struct error *err)
{
    struct verify_report *report = verify->report;
    bool clears = seen->reason != NULL && verify_unequal_count(report) == 0;
    for (size_t i = 0; i < verify->group_state->queue_count; i++) {
        clears = clears && verify->is_whole[i];
    }
    if ((clears && !clear_diverged(verify, seen, err)) ||
        !group_state_refresh(verify->control, &verify->group_state, err)) {
        return false;
    }
    if (clears) {
        failover_record_report(verify->control, verify->group_state->name);
    }
    report->diverged = arena_strdup(&report->arena, verify->group_state->diverged);
    bool ok = read_diverged(verify, verify->helper, NULL, &report->diverged, err);
    report->cleared = clears && report->diverged == NULL ? seen->reason : NULL;
    return ok;
}

static void record_outcome(const struct verify *verify)
{
    const struct verify_report *report = verify->report;
    event_report(verify->control, verify->group_state->name, "verify",
                 "%zu of %zu tables are equal at LSN %s%s%s",
                 report->table_count - verify_unequal_count(report), report->table_count,
                 lsn_text(lsn_max(report->lsn, report->repair_lsn)).text,
                 report->repair_lsn != LSN_NONE ? " after a repair" : "",
                 report->cleared != NULL ? "; no longer diverged" : "");
}

static void set_stopped_aside(struct verify *verify, const struct round *round)
{
    for (size_t i = 0; i < verify->subject_count; i++) {
        struct subject *subject = &verify->subjects[i];
        const struct queue_state *queue = round_stopped_queue(round, subject);
        if (queue != NULL && subject->is_due) {
            subject->awaits_queue = true;
            verify_set_problem(verify, subject,
                               queue->last_error != NULL ? queue->last_error : "it is stopped",
                               arena_format(&verify->arena,
                                            "to make the queue's tables equal and resume it, run: "
                                            "lockstep verify %s --repair",
                                            verify->group_state->name));
        }
    }
}

/* Tables that a schema change has made or dropped are on record only once it has been captured. */
static bool choose_again(struct verify *verify, struct error *err)
{
    return !verify->guard.is_logged ||
           (group_state_refresh(verify->control, &verify->group_state, err) &&
            verify_choose(verify, err) && schema_guard_check(&verify->guard, err));
}

static bool compare_all(struct verify *verify, struct divergences *seen, struct error *err)
{
    struct round round = {0};
    bool ok =
        phase_count_divergences(verify->control, verify->group_state->name, &seen->of_group, err) &&
        round_open(verify, &round, err);
    if (ok) {
        consistent_snapshot_release(round.consistent);
        ok = choose_again(verify, err) &&
             column_check_source(&verify->group_state->ignored_columns, verify->source, err) &&
             verify_audit_schema(verify, err);
    }
    if (ok) {
        const struct group_state *group = verify->group_state;
        struct target *target = consistent_snapshot_target(round.consistent);
        verify->report->lsn = round.lsn;
        seen->reason = arena_strdup(&verify->report->arena,
                                    consistent_snapshot_group(round.consistent)->diverged);
        seen->of_queues = arena_alloc(&verify->arena, group->queue_count, sizeof *seen->of_queues);
        set_stopped_aside(verify, &round);
        ok = read_diverged(verify, target, seen->of_queues, &seen->reason, err) &&
             round_compare(verify, &round, target, false, err);
    }
    round_close(&round);
    return ok;
}

static bool check_group(const struct verify *verify, struct error *err)
{
    const struct group_state *group = verify->group_state;
    if (!stores_check_target_is_database(verify->control, group, err)) {
        return group->source != NULL &&
               error_hint(err, "to send it every row again, run: lockstep load %s --truncate",
                          group->name);
    }
    if (group->source == NULL) {
        error_record(err, ERROR_INPUT, "group %s has no source to compare its target with",
                     group->name);
        return error_hint(err,
                          "a group that is fed by put cannot be verified; to accept its "
                          "target as it is, run: lockstep modify %s trust",
                          group->name);
    }
    if (verify->options->repair && group->phase != GROUP_OPEN) {
        error_record(err, ERROR_INPUT,
                     "group %s has failed over, so a repair could undo writes made at its target",
                     group->name);
        return error_hint(err, "leave out --repair, or first run: lockstep modify %s reopen",
                          group->name);
    }
    return true;
}

static bool open_source(struct verify *verify, struct error *err)
{
    struct url url;
    if (!control_resolve(verify->control, verify->group_state->source, &url, err)) {
        return false;
    }
    verify->source_scheme = url.scheme;
    url_free(&url);
    verify->source = source_setup_open(verify->control, verify->group_state, err);
    return verify->source != NULL;
}

bool verify_begin_comparing(struct verify *verify, struct error *err)
{
    verify->guard =
        (struct schema_guard){verify->control, verify->source, .group = verify->options->group};
    if (!schema_guard_begin(&verify->guard, err)) {
        return false;
    }
    verify->helper = stores_open_target(verify->control, verify->group_state, true,
                                        verify->options->timeout_ms, err);
    verify->spill = verify->helper != NULL ? spill_new(err) : NULL;
    return verify->spill != NULL && verify_choose(verify, err) &&
           source_list_generated(verify->source, &verify->generated, err);
}

static bool verify_following(struct verify *verify, struct error *err)
{
    struct divergences seen = {0};
    /* What that finds is then among the divergences that this comparison can clear. */
    if (verify->group_state->phase == GROUP_OPEN) {
        failover_record_report(verify->control, verify->group_state->name);
    }
    return consistent_snapshot_check_group(verify->group_state, err) &&
           source_setup_check_identity(verify->source, verify->group_state, err) &&
           verify_begin_comparing(verify, err) && verify_store_schema(verify, err) &&
           column_check_not_replaced(site_client_of(verify->control), verify->group_state,
                                     verify->source, err) &&
           compare_all(verify, &seen, err) && verify_mark_tables(verify, err) &&
           (!verify->options->repair ||
            (verify_repair(verify, err) && verify_mark_tables(verify, err))) &&
           conclude(verify, &seen, err);
}

static bool verify_across_gap(struct verify *verify, struct error *err)
{
    if (verify->options->repair) {
        return verify_mend(verify, err);
    }
    error_record(err, ERROR_INCONSISTENT, "%s", verify->report->gap);
    return error_hint(err, "mend the gap with: lockstep verify %s --repair",
                      verify->options->group);
}

bool verify_run(struct control *control, const struct verify_options *options,
                struct verify_report *report, struct error *err)
{
    int64_t start_us = clock_monotonic_us();
    struct verify verify = {
        .control = control,
        .options = options,
        .report = report,
        .group_state = group_state_load_group(control, options->group, err),
        .written = table_set_new(),
    };
    bool ok = verify.group_state != NULL &&
              (source_state_check_readable(control, verify.group_state, "verify", err) ||
               source_hint_new_snapshot(options->group, err)) &&
              check_group(&verify, err) && open_source(&verify, err) &&
              verify_find_gap(&verify, err) &&
              (report->gap != NULL ? verify_across_gap : verify_following)(&verify, err);
    if (ok) {
        record_outcome(&verify);
    }
    report->seconds = (double)(clock_monotonic_us() - start_us) / (double)US_PER_SECOND;
    spill_free(verify.spill);
    target_free(verify.helper);
    table_set_free(verify.written);
    source_free(verify.source);
    group_state_free(verify.group_state);
    facts_free(&verify.generated);
    arena_free(&verify.claimed.arena);
    arena_free(&verify.arena);
    return ok;
}
