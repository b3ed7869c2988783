/* The group is frozen first, so that the snapshot's LSN is at or above whatever has been applied,
 * and the target can then be brought up to exactly that LSN. */
#include "ops/verify/state.h"

#include "capture/column_check.h"
#include "coordinator/rules/move.h"
#include "coordinator/rules/rounds.h"
#include "targets/loading.h"

/* A queue that the target has stopped holds its siblings, so only a repair can go on from here. */
static bool advise_repair(const struct verify *verify, const struct round *round, struct error *err)
{
    const struct group_state *group = consistent_snapshot_group(round->consistent);
    for (size_t i = 0; err->kind == ERROR_INCONSISTENT && i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        if (queue->stopped && queue->stopped_lsn != LSN_NONE &&
            !consistent_snapshot_has_passed(round->consistent, queue)) {
            return error_hint(err,
                              "fix that and resume the queue, or %srepair its tables with: "
                              "lockstep verify %s --repair",
                              verify->options->repair ? "leave out --tables and " : "",
                              group->name);
        }
    }
    return false;
}

/* Whether a stopped queue is to be brought along. In mode=atomic so are those that share its
 * rounds, which cannot be done with some tables left out. */
static bool repairs_stopped(const struct verify *verify)
{
    const struct group_state *group = verify->group_state;
    for (size_t i = 0; group->queue_count > 1 && i < group->queue_count; i++) {
        if (!verify->is_whole[i] && rounds_include(group, &group->queues[i])) {
            return false;
        }
    }
    return verify->options->repair;
}

static bool advise_resuming(const struct group_state *group, struct error *err)
{
    return error_hint(err,
                      "fix the cause and resume it, if need be with conflict=force; then "
                      "run: lockstep verify %s --repair",
                      group->name);
}

/* A repair moves a stopped queue past all that it holds, and would lose a statement among that. */
static bool check_no_barrier_ahead(struct verify *verify, struct error *err)
{
    const struct group_state *group = verify->group_state;
    for (size_t i = 0; i < group->queue_count; i++) {
        bool is_ahead = false;
        if (group->queues[i].stopped &&
            !schema_guard_is_ahead(&verify->guard, group, verify->helper, &is_ahead, err)) {
            return false;
        }
        if (is_ahead) {
            error_record(err, ERROR_INCONSISTENT,
                         "queue %s has stopped below a schema change, which a repair would skip",
                         group->queues[i].name);
            return advise_resuming(group, err);
        }
    }
    return true;
}

/* It would lose the changes to the tables that the queue has given up, too. */
static bool check_no_move_ahead(const struct group_state *group, struct error *err)
{
    for (size_t i = 0; i < group->queue_count; i++) {
        if (group->queues[i].stopped && move_is_pending(&group->queues[i])) {
            error_record(err, ERROR_INCONSISTENT,
                         "queue %s has stopped with changes left for tables that it has given up, "
                         "which a repair would skip",
                         group->queues[i].name);
            return advise_resuming(group, err);
        }
    }
    return true;
}

bool round_open(struct verify *verify, struct round *round, struct error *err)
{
    const struct verify_options *options = verify->options;
    if (options->repair &&
        !(check_no_barrier_ahead(verify, err) && check_no_move_ahead(verify->group_state, err))) {
        return false;
    }
    round->consistent = consistent_snapshot_freeze(verify->control, options->group,
                                                   options->repair ? "verify --repair" : "verify",
                                                   options->timeout_ms, err);
    if (round->consistent == NULL) {
        return false;
    }
    round->snapshot = source_snapshot_new(verify->source, err);
    if (round->snapshot == NULL || !schema_guard_check(&verify->guard, err) ||
        !column_check_not_replaced(site_client_of(verify->control), verify->group_state,
                                   verify->source, err)) {
        return false;
    }
    round->lsn = source_snapshot_lsn(round->snapshot);
    /* In the other modes no queue may leave a stopped one behind, unless a repair brings that
     * along. */
    const struct group_state *group = consistent_snapshot_group(round->consistent);
    if (repairs_stopped(verify) || group->settings.mode == MODE_RECEIVED ||
        group->queue_count == 1) {
        consistent_snapshot_pass_stopped(round->consistent);
    }
    /* A target that has failed over goes no further. It is compared with the source as that is. */
    if (group->phase == GROUP_FAILED_OVER) {
        verify->report->failover_lsn = group->failover_lsn;
        return consistent_snapshot_settle(round->consistent, group->failover_lsn, err);
    }
    return consistent_snapshot_settle(round->consistent, round->lsn, err) ||
           advise_repair(verify, round, err);
}

void round_close(struct round *round)
{
    consistent_snapshot_free(round->consistent);
    if (round->snapshot != NULL) {
        source_snapshot_free(round->snapshot);
    }
}

const struct queue_state *round_stopped_queue(const struct round *round,
                                              const struct subject *subject)
{
    const struct queue_state *queue =
        group_state_queue_of(consistent_snapshot_group(round->consistent), subject->result->name);
    return queue != NULL && consistent_snapshot_has_passed(round->consistent, queue) ? queue : NULL;
}

static bool check_dropped(struct verify *verify, struct subject *subject, struct target *view,
                          struct error *err)
{
    bool has_rows = false;
    if (!target_has_rows(view, subject->result->name, &has_rows, err)) {
        return false;
    }
    if (has_rows) {
        verify_set_problem(verify, subject, "the source no longer has it, but the target has rows",
                           "drop it at the target, or take it out of its queue's tables");
    }
    return true;
}

static bool prepare(struct verify *verify, struct subject *subject, struct target *view,
                    struct error *err)
{
    struct verify_table *result = subject->result;
    *result = (struct verify_table){.name = result->name, .queue = result->queue};
    if (subject->definition == NULL) {
        return check_dropped(verify, subject, view, err);
    }
    subject->scan = verify_scan(verify, subject->definition, view, err);
    if (subject->scan == NULL && err->kind == ERROR_INCONSISTENT) {
        verify_set_problem(verify, subject, err->message, err->hint);
        return true;
    }
    return subject->scan != NULL;
}

static bool compare(struct verify *verify, struct comparison *comparison, size_t index, bool kept,
                    struct error *err)
{
    const struct subject *subject = &verify->subjects[index];
    if (compare_table(comparison, subject->scan, index, subject->result, err) &&
        compare_list(verify->spill, subject->scan, index, &verify->report->arena, subject->result,
                     err) &&
        (kept || spill_clear(verify->spill, err))) {
        return true;
    }
    if (error_is_transient(err)) {
        error_record_hint(err, "run verify again");
    }
    return error_wrap(err, "comparing table %s", subject->result->name);
}

bool round_compare(struct verify *verify, const struct round *round, struct target *view, bool kept,
                   struct error *err)
{
    struct comparison comparison = {
        .snapshot = round->snapshot,
        .helper = verify->helper,
        .spill = verify->spill,
        .meter = progress_meter_start("comparing"),
    };
    bool ok = spill_clear(verify->spill, err);
    for (size_t i = 0; ok && i < verify->subject_count; i++) {
        struct subject *subject = &verify->subjects[i];
        subject->scan = NULL;
        ok = !subject->is_due || prepare(verify, subject, view, err);
        if (subject->scan != NULL) {
            compare_expect(&comparison, subject->definition);
        }
    }
    for (size_t i = 0; ok && i < verify->subject_count; i++) {
        ok = verify->subjects[i].scan == NULL || compare(verify, &comparison, i, kept, err);
    }
    progress_meter_clear(&comparison.meter);
    return ok;
}
