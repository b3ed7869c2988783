#include "coordinator/rules/verdict.h"

#include "base/invariant.h"
#include "base/lsn_text.h"
#include "coordinator/rules/repair_hint.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

lsn_t verdict_complete_lsn(const struct queue_state *queue, const struct verdict_queue *facts)
{
    lsn_t applied = applied_through(queue, &facts->progress);
    /* What can be read beyond a gap is of no use. */
    return applied_is_lost(queue, &facts->progress, facts->deleted_lsn)
               ? applied
               : lsn_max(applied, facts->readable_lsn);
}

bool verdict_is_drained(const struct queue_state *queue, const struct verdict_queue *facts,
                        lsn_t point)
{
    return applied_through(queue, &facts->progress) >=
           lsn_min(point, verdict_complete_lsn(queue, facts));
}

static void object(struct verdict *verdict, const char *format, ...) PRINTF_LIKE(2);

static void object(struct verdict *verdict, const char *format, ...)
{
    if (!verdict->consistent) {
        return;
    }
    va_list args;
    va_start(args, format);
    (void)vsnprintf(verdict->reason, sizeof verdict->reason, format, args);
    va_end(args);
    verdict->consistent = false;
}

static lsn_t find_applyupto(const struct group_state *group, const struct verdict_queue *queues)
{
    if (!gate_is_clearing(group)) {
        return group->applyupto_lsn;
    }
    struct gate_time_bound time_bound = {.through = LSN_MAX};
    for (size_t i = 0; i < group->queue_count; i++) {
        gate_merge_bounds(&time_bound, &queues[i].time_bound);
    }
    return gate_cut_at(&time_bound, group->cleared_lsn).lsn;
}

static void choose_point(const struct group_state *group, const struct verdict_queue *queues,
                         struct verdict *verdict)
{
    if (group->phase == GROUP_FAILED_OVER) {
        verdict->lsn = group->failover_lsn;
        return;
    }
    verdict->lsn = find_applyupto(group, queues);
    for (size_t i = 0; i < group->queue_count; i++) {
        lsn_t complete = verdict_complete_lsn(&group->queues[i], &queues[i]);
        if (!queues[i].left_out && complete < verdict->lsn) {
            verdict->lsn = complete;
            verdict->limited_by = group->queues[i].name;
        }
        if (queues[i].impassable_lsn != LSN_NONE && queues[i].impassable_lsn <= verdict->lsn) {
            verdict->lsn = queues[i].impassable_lsn - 1;
            verdict->limited_by = NULL;
        }
    }
}

static void check_complete(const struct group_state *group, const struct queue_state *queue,
                           const struct verdict_queue *facts, struct verdict *verdict)
{
    lsn_t complete = verdict_complete_lsn(queue, facts);
    /* Past a stored point the deleted messages no longer matter, and a purge passes through a
     * state that looks just like this. */
    bool arrived = group->phase == GROUP_FAILED_OVER && complete >= verdict->lsn;
    if (facts->left_out) {
        object(verdict, "queue %s was left out; it is complete through LSN %s", queue->name,
               lsn_text(complete).text);
    } else if (applied_is_lost(queue, &facts->progress, facts->deleted_lsn) && !arrived) {
        object(verdict,
               "the target has queue %s through LSN %s but its transactions are deleted through "
               "LSN %s: the target was replaced or restored from a backup; with a source, mend it "
               "with: lockstep verify %s --repair",
               queue->name, lsn_text(complete).text, lsn_text(facts->deleted_lsn).text,
               group->name);
    } else if (complete < verdict->lsn) {
        object(verdict, "queue %s is complete only through LSN %s, short of LSN %s", queue->name,
               lsn_text(complete).text, lsn_text(verdict->lsn).text);
    }
}

/* The watermark may lie above the point without harm: heartbeats move it and change no row. */
static void check_not_ahead(const struct queue_state *queue, const struct verdict_queue *facts,
                            struct verdict *verdict)
{
    lsn_t applied = facts->progress.highest_lsn;
    lsn_t highest = applied > verdict->lsn ? applied : facts->dispatched_lsn;
    if (highest <= verdict->lsn) {
        return;
    }
    const char *verb = applied > verdict->lsn ? "has applied" : "is applying";
    if (verdict->limited_by != NULL) {
        object(verdict, "queue %s %s LSN %s, but queue %s is complete only through LSN %s",
               queue->name, verb, lsn_text(highest).text, verdict->limited_by,
               lsn_text(verdict->lsn).text);
    } else {
        object(verdict, "queue %s %s LSN %s, above the chosen LSN %s", queue->name, verb,
               lsn_text(highest).text, lsn_text(verdict->lsn).text);
    }
}

static void check_loaded(const struct group_state *group, struct verdict *verdict)
{
    if (group->mending) {
        verdict->awaits_load = true;
        object(verdict,
               "a gap is being mended; if that was interrupted, run: lockstep verify %s --repair",
               group->name);
    } else if (group_state_awaits_load(group)) {
        verdict->awaits_load = true;
        object(verdict,
               "a load is due or under way, so the target may lack rows; finish it with: lockstep "
               "load %s",
               group->name);
    }
}

/* An input that begins with a snapshot enqueues nothing until that is whole. */
static void check_first_input(const struct group_state *group, const struct verdict_queue *queues,
                              struct verdict *verdict)
{
    if (verdict->lsn == LSN_NONE && group->queue_count > 0 && queues[0].input_error != NULL) {
        verdict->awaits_load = true;
        object(verdict, "put has enqueued nothing yet: %s", queues[0].input_error);
    }
}

/* A copy holds every change up to its LSN, just as if they had been applied. */
static void check_copy_reached(const struct verdict_queue *facts, struct verdict *verdict)
{
    const struct table_copy *copy = facts->latest_copy;
    if (copy != NULL && copy->lsn == COPY_PENDING) {
        verdict->awaits_load = true;
        object(verdict, "table %s was left out for a load that has not copied it yet", copy->table);
    } else if (copy != NULL && copy->lsn > verdict->lsn) {
        verdict->awaits_load = true;
        object(verdict, "table %s was copied at LSN %s, but the group can reach only LSN %s so far",
               copy->table, lsn_text(copy->lsn).text, lsn_text(verdict->lsn).text);
    }
}

/* A copy passes through no queue, so no deleted message would betray its loss. */
static void check_copies_kept(const struct group_state *group, const struct verdict_queue *facts,
                              struct verdict *verdict)
{
    if (facts->lost_copy != NULL) {
        object(verdict,
               "the target lacks the copy of table %s: it was replaced or restored from a backup; "
               "mend it with: lockstep verify %s --repair",
               facts->lost_copy, group->name);
    }
}

static void object_diverged(const struct group_state *group, const char *noun, const char *name,
                            const char *cause, struct verdict *verdict)
{
    char repair[256] = "";
    if (!group->is_unverifiable) {
        (void)snprintf(repair, sizeof repair, "repair it with: lockstep verify %s --repair, or ",
                       group->name);
    }
    const char *condition = group->is_unverifiable ? "" : "with the same schema at both ends, ";
    object(verdict,
           "%s %s has diverged: %.400s; %s%scopy again with: lockstep load %s --truncate; to "
           "accept it: lockstep modify %s trust",
           noun, name, cause, group->source != NULL ? condition : "once the group has a source, ",
           repair, group->name, group->name);
}

static void check_not_diverged(const struct group_state *group, const struct queue_state *queue,
                               const struct verdict_queue *facts, struct verdict *verdict)
{
    if (facts->progress.diverged != NULL) {
        object_diverged(group, "queue", queue->name, facts->progress.diverged, verdict);
    }
    for (size_t i = 0; i < queue->skip_count; i++) {
        lsn_t skip = queue->skips[i];
        if (skip <= verdict->lsn && !applied_contains(queue, &facts->progress, skip)) {
            object(verdict, "queue %s is set to skip the transaction at LSN %s", queue->name,
                   lsn_text(skip).text);
        }
    }
}

/* Refusing leaves the group open, so that the operator can still choose between the ways on. */
static void check_replayable(const struct group_state *group, const struct queue_state *queue,
                             const struct verdict_queue *facts, struct verdict *verdict)
{
    if (facts->has_refused_barrier && queue->stopped_lsn <= verdict->lsn &&
        group->phase != GROUP_FAILED_OVER) {
        object(
            verdict,
            "a schema change cannot be replayed: %s; mend the target and run: lockstep modify %s "
            "resume, or fail over to just before it with: lockstep failover %s --before-ddl",
            queue->last_error, queue->name, group->name);
    }
}

/* It is told beside any other cause, since it has to be put right before most of them can be. */
static void check_no_difference(const struct group_state *group, const struct verdict_queue *queues,
                                struct verdict *verdict)
{
    for (size_t i = 0; i < group->queue_count; i++) {
        if (queues[i].difference != NULL) {
            size_t size = strlen(verdict->reason);
            (void)snprintf(verdict->reason + size, sizeof verdict->reason - size, "%s%s",
                           size > 0 ? "; also, " : "", queues[i].difference);
            verdict->consistent = false;
            return;
        }
    }
}

struct verdict verdict_decide(const struct group_state *group, const struct verdict_queue *queues)
{
    struct verdict verdict = {.consistent = true};
    choose_point(group, queues, &verdict);
    check_loaded(group, &verdict);
    check_first_input(group, queues, &verdict);
    /* Missing messages next: they are the likely cause of whatever else is wrong. */
    for (size_t i = 0; i < group->queue_count; i++) {
        check_complete(group, &group->queues[i], &queues[i], &verdict);
    }
    for (size_t i = 0; i < group->queue_count; i++) {
        check_not_ahead(&group->queues[i], &queues[i], &verdict);
        check_copy_reached(&queues[i], &verdict);
        check_copies_kept(group, &queues[i], &verdict);
    }
    if (group->diverged != NULL) {
        object_diverged(group, "group", group->name, group->diverged, &verdict);
    }
    for (size_t i = 0; i < group->queue_count; i++) {
        check_not_diverged(group, &group->queues[i], &queues[i], &verdict);
        check_replayable(group, &group->queues[i], &queues[i], &verdict);
    }
    check_no_difference(group, queues, &verdict);
    repair_hint_fit(group, verdict.reason, sizeof verdict.reason);
    for (size_t i = 0; verdict.consistent && i < group->queue_count; i++) {
        const struct verdict_queue *facts = &queues[i];
        INVARIANT(verdict_complete_lsn(&group->queues[i], facts) >= verdict.lsn);
        INVARIANT(lsn_max(facts->progress.highest_lsn, facts->dispatched_lsn) <= verdict.lsn);
        INVARIANT(facts->latest_copy == NULL || facts->latest_copy->lsn <= verdict.lsn);
    }
    return verdict;
}

static void check_arrived(const struct queue_state *queue, const struct verdict_queue *facts,
                          struct verdict *verdict)
{
    lsn_t applied = applied_through(queue, &facts->progress);
    if (applied < verdict->lsn && !facts->left_out) {
        object(verdict, "queue %s has applied through %s: the target has lost commits", queue->name,
               lsn_text_behind(applied, verdict->lsn, NULL, 0).text);
    }
}

struct verdict verdict_at(const struct group_state *group, const struct verdict_queue *queues,
                          lsn_t lsn)
{
    struct verdict verdict = {.lsn = lsn, .consistent = true};
    for (size_t i = 0; i < group->queue_count; i++) {
        check_arrived(&group->queues[i], &queues[i], &verdict);
        check_not_ahead(&group->queues[i], &queues[i], &verdict);
        check_copy_reached(&queues[i], &verdict);
    }
    return verdict;
}

const char *verdict_reason(const struct verdict *verdict, const char *forced_reason)
{
    return forced_reason != NULL || verdict->consistent ? forced_reason : verdict->reason;
}
