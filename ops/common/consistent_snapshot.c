/* The hold is only the means of getting there. What makes a snapshot true is the check inside the
 * view: progress commits with the rows, so a view in which every queue is applied through an LSN,
 * with no transaction or copy above it, is the source at that LSN. */
#include "ops/common/consistent_snapshot.h"

#include "base/deadline.h"
#include "base/lsn_text.h"
#include "base/mem.h"
#include "base/stop.h"
#include "base/text.h"
#include "coordinator/hold.h"
#include "coordinator/rules/rounds.h"
#include "coordinator/store/source_state.h"
#include "coordinator/stores.h"
#include "ops/common/diagnosis.h"
#include "targets/copies.h"

#include <stdlib.h>

struct consistent_snapshot {
    struct control *control;
    struct group_state *group_state;
    struct target *target;
    char *target_url; /* As stored when it was opened. */
    struct hold *hold;
    int timeout_ms;
    struct source_state source_state;
    struct table_copies copies; /* As last read. */
    lsn_t floor;
    bool passes_stopped;
    char *diverged;
};

static bool read_copies(struct consistent_snapshot *consistent, struct error *err)
{
    table_copies_free(&consistent->copies);
    return target_read_copies(consistent->target, &consistent->copies, err);
}

static lsn_t latest_copy_lsn(const struct consistent_snapshot *consistent)
{
    const struct table_copy *latest = table_copies_latest(&consistent->copies);
    return latest != NULL ? latest->lsn : LSN_NONE;
}

/* A queue whose tables were all copied has everything up to the earliest copy, even before its
 * applier has run. */
static lsn_t copied_through(const struct consistent_snapshot *consistent,
                            const struct queue_state *queue)
{
    lsn_t copied =
        consistent->source_state.table_count > 0 ? latest_copy_lsn(consistent) : LSN_NONE;
    for (size_t i = 0; i < consistent->source_state.table_count; i++) {
        const char *table = consistent->source_state.tables[i].name;
        if (group_state_queue_of(consistent->group_state, table) == queue) {
            const struct table_copy *copy = table_copies_find(&consistent->copies, table);
            copied = lsn_min(copied, copy != NULL ? copy->lsn : LSN_NONE);
        }
    }
    return copied;
}

/* The queue's progress, counting what was copied. */
static bool read_progress(struct consistent_snapshot *consistent, const struct queue_state *queue,
                          struct progress *progress, struct error *err)
{
    bool ok = target_read_progress(consistent->target, queue->name, progress, err);
    progress_add(progress, (struct lsn_range){LSN_NONE, copied_through(consistent, queue)});
    return ok;
}

bool consistent_snapshot_check_group(const struct group_state *group, struct error *err)
{
    struct obstacle obstacle;
    if (group->queue_count == 0) {
        error_set(err, ERROR_INPUT, "group %s has no queues", group->name);
        return error_hint(err, "run: lockstep queue add QUEUE --group %s --tables A,B",
                          group->name);
    }
    if (obstacle_find_for_snapshot(group, &obstacle)) {
        *err = obstacle.why;
        return false;
    }
    return true;
}

static bool refresh(struct consistent_snapshot *consistent, struct error *err)
{
    if (!group_state_refresh(consistent->control, &consistent->group_state, err)) {
        return false;
    }
    if (!text_equal(consistent->group_state->target, consistent->target_url)) {
        error_set(err, ERROR_FAILED, "the target of group %s has just changed",
                  consistent->group_state->name);
        return error_hint(err, "try again");
    }
    return consistent_snapshot_check_group(consistent->group_state, err);
}

/* Heartbeats change no row, so a queue that has passed more of them than another need not be
 * caught up with. Only transactions and copies raise the floor above the slowest queue. */
static bool find_floor(struct consistent_snapshot *consistent, struct error *err)
{
    const struct group_state *group = consistent->group_state;
    if (group->phase == GROUP_FAILED_OVER) {
        consistent->floor = group->failover_lsn;
        return true;
    }
    lsn_t slowest = group->applyupto_lsn;
    bool ok = source_state_read(consistent->control, group->name, &consistent->source_state, err) &&
              read_copies(consistent, err);
    consistent->floor = latest_copy_lsn(consistent);
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        struct progress progress = {0};
        bool running = false;
        ok = control_is_locked(consistent->control, ROLE_APPLIER, queue->name, &running, err) &&
             read_progress(consistent, queue, &progress, err);
        slowest = lsn_min(slowest, applied_through(queue, &progress));
        consistent->floor =
            lsn_max(consistent->floor, applied_highest_change(queue, &progress, running));
        progress_free(&progress);
    }
    consistent->floor = lsn_max(consistent->floor, slowest);
    return ok;
}

struct consistent_snapshot *consistent_snapshot_freeze(struct control *control, const char *group,
                                                       const char *purpose, int timeout_ms,
                                                       struct error *err)
{
    struct consistent_snapshot *consistent = mem_alloc(sizeof *consistent);
    *consistent = (struct consistent_snapshot){
        .control = control,
        .group_state = group_state_load_group(control, group, err),
        .timeout_ms = timeout_ms,
    };
    /* Whatever can be refused or is slow comes before the group is held up for it. */
    if (consistent->group_state != NULL &&
        stores_check_target_is_database(control, consistent->group_state, err) &&
        consistent_snapshot_check_group(consistent->group_state, err)) {
        consistent->target_url = mem_strdup(consistent->group_state->target);
        consistent->target =
            stores_open_target(control, consistent->group_state, true, timeout_ms, err);
    }
    if (consistent->target != NULL) {
        consistent->hold = hold_take(control, group, HOLD_FROZEN, purpose, timeout_ms, err);
    }
    if (consistent->hold == NULL || !refresh(consistent, err) || !find_floor(consistent, err)) {
        consistent_snapshot_free(consistent);
        return NULL;
    }
    return consistent;
}

lsn_t consistent_snapshot_floor(const struct consistent_snapshot *consistent)
{
    return consistent->floor;
}

void consistent_snapshot_pass_stopped(struct consistent_snapshot *consistent)
{
    consistent->passes_stopped = true;
}

bool consistent_snapshot_has_passed(const struct consistent_snapshot *consistent,
                                    const struct queue_state *queue)
{
    const struct group_state *group = consistent->group_state;
    bool is_stopped = false;
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *other = &group->queues[i];
        is_stopped |= other->stopped && other->stopped_lsn != LSN_NONE &&
                      rounds_are_shared(group, queue, other);
    }
    return consistent->passes_stopped && group->phase == GROUP_OPEN && is_stopped;
}

/* Why the queue would be short of `lsn`; ERROR_NONE if it may be left where it has stopped. */
static struct error explain_queue(struct consistent_snapshot *consistent,
                                  struct obstacle_facts *facts, const struct queue_state *queue,
                                  lsn_t lsn)
{
    const struct group_state *group = consistent->group_state;
    bool passed = consistent_snapshot_has_passed(consistent, queue);
    struct group_state resumed = *group;
    resumed.queues = mem_zeroed(group->queue_count, sizeof *resumed.queues);
    for (size_t i = 0; i < group->queue_count; i++) {
        resumed.queues[i] = group->queues[i];
        resumed.queues[i].stopped &= !passed || group->queues[i].stopped_lsn == LSN_NONE;
    }
    struct error why = diagnosis_explain(consistent->control, &resumed, facts,
                                         &resumed.queues[queue - group->queues], lsn)
                           .why;
    free(resumed.queues);
    bool cleared = !gate_is_clearing(group) || group->cleared_lsn >= lsn;
    if (passed && cleared && why.kind == ERROR_TIMEOUT && queue->max_cmt_lsn >= lsn) {
        why.kind = ERROR_NONE;
    }
    return why;
}

/* Leaves in `delay` why a queue is still short of `lsn`, or ERROR_NONE if none is. Fails if one
 * cannot get there. */
static bool find_delay(struct consistent_snapshot *consistent, lsn_t lsn, struct error *delay,
                       struct error *err)
{
    delay->kind = ERROR_NONE;
    bool delay_is_its_own = false;
    struct obstacle_facts *facts =
        diagnosis_read(consistent->control, consistent->group_state, err);
    bool ok = facts != NULL;
    for (size_t i = 0; ok && i < consistent->group_state->queue_count; i++) {
        const struct queue_state *queue = &consistent->group_state->queues[i];
        struct error why = explain_queue(consistent, facts, queue, lsn);
        struct progress progress = {0};
        ok = read_progress(consistent, queue, &progress, err);
        lsn_t applied = applied_through(queue, &progress);
        progress_free(&progress);
        if (!ok || applied >= lsn || why.kind == ERROR_NONE) {
            continue;
        }
        error_record_context(&why, "queue %s has applied through %s", queue->name,
                             lsn_text_behind(applied, lsn, NULL, 0).text);
        if (why.kind != ERROR_TIMEOUT) {
            *err = why;
            ok = false;
        } else if (!delay_is_its_own) {
            *delay = why;
            delay_is_its_own = queue->max_cmt_lsn < lsn || queue->last_error != NULL;
        }
    }
    free(facts);
    return ok;
}

static bool arrive(struct consistent_snapshot *consistent, lsn_t lsn, struct error *err)
{
    struct deadline deadline = deadline_in(consistent->timeout_ms);
    struct error delay;
    if (!refresh(consistent, err) || !find_delay(consistent, lsn, &delay, err) ||
        (delay.kind != ERROR_NONE && !hold_settle(consistent->hold, lsn, err))) {
        return false;
    }
    while (delay.kind != ERROR_NONE) {
        if (deadline_has_passed(&deadline)) {
            *err = delay;
            error_record_hint(err, "allow more time with --timeout, or %s", delay.hint);
            return error_wrap(err, "timed out after %g s", consistent->timeout_ms / 1000.0);
        }
        if (!deadline_pause(&deadline) && stop_requested()) {
            return error_set(err, ERROR_FAILED, "interrupted while waiting for LSN %s",
                             lsn_text(lsn).text);
        }
        if (!refresh(consistent, err) || !find_delay(consistent, lsn, &delay, err)) {
            return false;
        }
    }
    return true;
}

static bool check_view(struct consistent_snapshot *consistent, lsn_t lsn, struct error *err)
{
    const struct group_state *group = consistent->group_state;
    if (group->diverged != NULL) {
        consistent->diverged =
            mem_format("group %s has diverged: %s", group->name, group->diverged);
    }
    struct verdict_queue *facts = mem_zeroed(group->queue_count, sizeof *facts);
    bool ok = read_copies(consistent, err);
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        facts[i].latest_copy = table_copies_latest(&consistent->copies);
        facts[i].left_out = consistent_snapshot_has_passed(consistent, queue);
        ok = read_progress(consistent, queue, &facts[i].progress, err);
        if (facts[i].progress.diverged != NULL && consistent->diverged == NULL) {
            consistent->diverged =
                mem_format("queue %s has diverged: %s", queue->name, facts[i].progress.diverged);
        }
    }
    struct verdict verdict = verdict_at(group, facts, lsn);
    if (ok && !verdict.consistent) {
        error_record(err, ERROR_INCONSISTENT, "%s", verdict.reason);
        ok = error_hint(err, "see where the queues stand with: lockstep status %s", group->name);
    }
    for (size_t i = 0; i < group->queue_count; i++) {
        progress_free(&facts[i].progress);
    }
    free(facts);
    return ok;
}

bool consistent_snapshot_settle(struct consistent_snapshot *consistent, lsn_t lsn,
                                struct error *err)
{
    if (lsn == LSN_NONE) {
        error_set(err, ERROR_INCONSISTENT, "nothing has been applied yet, so there is no LSN");
        return error_hint(err, "see why with: lockstep status %s", consistent->group_state->name);
    }
    if (lsn < consistent->floor) {
        return error_set(err, ERROR_INCONSISTENT,
                         "LSN %s is below what is applied, copied or in flight: the "
                         "lowest possible is LSN %s",
                         lsn_text(lsn).text, lsn_text(consistent->floor).text);
    }
    /* A load does not wait for a hold, but it marks the group before it touches a table. Looking
     * for that mark after the view is open shows that none had begun by then. */
    return arrive(consistent, lsn, err) &&
           target_view_begin(consistent->target, &consistent->group_state->routes, err) &&
           refresh(consistent, err) && check_view(consistent, lsn, err);
}

void consistent_snapshot_release(struct consistent_snapshot *consistent)
{
    hold_release(consistent->hold);
    consistent->hold = NULL;
}

struct target *consistent_snapshot_target(const struct consistent_snapshot *consistent)
{
    return consistent->target;
}

const struct group_state *consistent_snapshot_group(const struct consistent_snapshot *consistent)
{
    return consistent->group_state;
}

const char *consistent_snapshot_diverged(const struct consistent_snapshot *consistent)
{
    return consistent->diverged;
}

void consistent_snapshot_free(struct consistent_snapshot *consistent)
{
    if (consistent == NULL) {
        return;
    }
    consistent_snapshot_release(consistent);
    target_free(consistent->target);
    group_state_free(consistent->group_state);
    source_state_free(&consistent->source_state);
    table_copies_free(&consistent->copies);
    free(consistent->target_url);
    free(consistent->diverged);
    free(consistent);
}
