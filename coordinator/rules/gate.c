#include "coordinator/rules/gate.h"

#include "base/invariant.h"
#include "coordinator/rules/move.h"
#include "coordinator/rules/rounds.h"

const struct queue_state *gate_most_behind(const struct group_state *group)
{
    const struct queue_state *behind = NULL;
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        if (queue->settings.sync && (!behind || queue->max_cmt_lsn < behind->max_cmt_lsn)) {
            behind = queue;
        }
    }
    return behind;
}

static lsn_t published_lsn(const struct queue_state *queue)
{
    return lsn_max(queue->max_cmt_lsn, queue->start_lsn);
}

/* The synchronized queue that has applied least; NULL if none is synchronized. */
static const struct queue_state *least_applied(const struct group_state *group)
{
    const struct queue_state *least = NULL;
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        if (queue->settings.sync &&
            (!least || applied_as_published(queue) < applied_as_published(least))) {
            least = queue;
        }
    }
    return least;
}

/* Synchronized or not: any queue may hold the first transaction that is too late. */
static const struct queue_state *least_published(const struct group_state *group)
{
    const struct queue_state *least = NULL;
    for (size_t i = 0; i < group->queue_count; i++) {
        if (!least || published_lsn(&group->queues[i]) < published_lsn(least)) {
            least = &group->queues[i];
        }
    }
    return least;
}

static struct gate_limit round_limit(const struct group_state *group,
                                     const struct queue_state *queue)
{
    const struct queue_state *last = least_applied(group);
    bool waits = last != queue && applied_as_published(last) < group->step_lsn;
    return (struct gate_limit){group->step_lsn, GATE_STEP, waits ? last->name : NULL};
}

static struct gate_limit cleared_limit(const struct group_state *group)
{
    const struct queue_state *last = least_published(group);
    bool waits = published_lsn(last) <= group->cleared_lsn;
    return (struct gate_limit){group->cleared_lsn, GATE_CLEARING, waits ? last->name : NULL};
}

static void tighten(struct gate_limit *limit, struct gate_limit bound)
{
    if (bound.lsn < limit->lsn) {
        *limit = bound;
    }
}

struct gate_limit gate_limit_for(const struct group_state *group, const struct queue_state *queue)
{
    if (group->phase == GROUP_CLOSING) {
        return (struct gate_limit){LSN_NONE, GATE_FAILOVER, NULL};
    }
    if (group->phase == GROUP_FAILED_OVER) {
        return (struct gate_limit){lsn_min(queue->max_cmt_lsn, group->failover_lsn), GATE_FAILOVER,
                                   NULL};
    }
    if (queue->paused) {
        return (struct gate_limit){LSN_NONE, GATE_PAUSED, NULL};
    }
    if (queue->loading) {
        return (struct gate_limit){LSN_NONE, GATE_LOADING, NULL};
    }
    if (group->hold == HOLD_FROZEN) {
        return (struct gate_limit){LSN_NONE, GATE_HOLD, NULL};
    }
    const struct queue_state *halted = rounds_halted_sibling(group, queue);
    if (halted) {
        return (struct gate_limit){LSN_NONE, GATE_HALTED_SIBLING, halted->name};
    }

    /* Of equal bounds the earliest is named, so a sibling is blamed only when its progress would
     * let this queue move. */
    struct gate_limit limit = {queue->max_cmt_lsn, GATE_OPEN, NULL};
    tighten(&limit, (struct gate_limit){group->applyupto_lsn, GATE_APPLYUPTO, NULL});
    if (group->hold == HOLD_AT) {
        tighten(&limit, (struct gate_limit){group->hold_lsn, GATE_HOLD, NULL});
    }
    const struct queue_state *behind = queue->settings.sync ? gate_most_behind(group) : NULL;
    if (behind) {
        tighten(&limit, (struct gate_limit){behind->max_cmt_lsn, GATE_SIBLING, behind->name});
    }
    lsn_t move_lsn = LSN_MAX;
    const struct queue_state *former = move_waits_for(group, queue, &move_lsn);
    if (former) {
        tighten(&limit, (struct gate_limit){move_lsn, GATE_MOVE, former->name});
    }
    if (gate_is_clearing(group)) {
        tighten(&limit, cleared_limit(group));
    }
    /* A stopped queue would never end the round, and a repair brings it to the hold's LSN. */
    if (group->settings.mode == MODE_STEP && queue->settings.sync &&
        !(group->hold == HOLD_AT && least_applied(group)->stopped)) {
        tighten(&limit, round_limit(group, queue));
    }
    for (size_t i = 0; queue->settings.sync && i < group->queue_count; i++) {
        INVARIANT(!group->queues[i].settings.sync || limit.lsn <= group->queues[i].max_cmt_lsn);
    }
    return limit;
}

void gate_merge_bounds(struct gate_time_bound *time_bound, const struct gate_time_bound *other)
{
    time_bound->through = lsn_min(time_bound->through, other->through);
    time_bound->last_lsn = lsn_max(time_bound->last_lsn, other->last_lsn);
    if (other->late_lsn != LSN_NONE &&
        (time_bound->late_lsn == LSN_NONE || other->late_lsn < time_bound->late_lsn)) {
        time_bound->late_lsn = other->late_lsn;
        time_bound->late_time_us = other->late_time_us;
    }
}

struct gate_cut gate_cut_at(const struct gate_time_bound *time_bound, lsn_t after)
{
    bool is_final =
        time_bound->late_lsn != LSN_NONE && time_bound->through >= time_bound->late_lsn - 1;
    /* Between the last transaction and the late one, every LSN means the same rows. */
    lsn_t lsn =
        is_final ? lsn_min(time_bound->last_lsn, time_bound->late_lsn - 1) : time_bound->through;
    return (struct gate_cut){lsn_max(lsn, after), is_final};
}

bool gate_is_clearing(const struct group_state *group)
{
    return group->applyupto_time_us != 0 && group->applyupto_lsn == LSN_MAX;
}

bool gate_clearing_is_due(const struct group_state *group, lsn_t *after, lsn_t *limit)
{
    if (group->phase != GROUP_OPEN || !gate_is_clearing(group) || group->queue_count == 0) {
        return false;
    }
    *after = group->cleared_lsn;
    *limit = published_lsn(least_published(group));
    return *limit > *after;
}

bool gate_round_is_due(const struct group_state *group, lsn_t *after, lsn_t *limit)
{
    const struct queue_state *behind = gate_most_behind(group);
    if (group->phase != GROUP_OPEN || group->settings.mode != MODE_STEP || !behind) {
        return false;
    }
    *after = applied_as_published(least_applied(group));
    *limit = behind->max_cmt_lsn;
    return *after >= group->step_lsn && *limit > *after;
}
