#include "coordinator/rules/plain_reads.h"

#include "base/lsn_text.h"

#include <stdarg.h>
#include <stdio.h>

const char *plain_reads_cause_name(enum plain_reads_cause cause)
{
    static const char *const names[] = {
        [READS_CONSISTENT] = "consistent",     [READS_UNKNOWN] = "target_unreachable",
        [READS_LOADING] = "loading",           [READS_DIVERGED] = "diverged",
        [READS_SYNC_OFF] = "sync_off",         [READS_MODE] = "mode",
        [READS_COMMIT_ORDER] = "commit_order", [READS_CATCHING_UP] = "catching_up",
    };
    return names[cause];
}

static void object(struct plain_reads *reads, enum plain_reads_cause cause, const char *format, ...)
    PRINTF_LIKE(3);

static void object(struct plain_reads *reads, enum plain_reads_cause cause, const char *format, ...)
{
    if (reads->cause != READS_CONSISTENT) {
        return;
    }
    va_list args;
    va_start(args, format);
    (void)vsnprintf(reads->reason, sizeof reads->reason, format, args);
    va_end(args);
    reads->cause = cause;
}

static void check_rows(const struct group_state *group, const struct plain_reads_facts *facts,
                       struct plain_reads *reads)
{
    const char *diverged = group->diverged;
    const char *lost_copy = NULL;
    for (size_t i = 0; i < group->queue_count; i++) {
        diverged = diverged != NULL ? diverged : facts->queues[i].progress.diverged;
        lost_copy = lost_copy != NULL ? lost_copy : facts->queues[i].lost_copy;
    }
    if (group_state_awaits_load(group)) {
        object(reads, READS_LOADING, "a load is due or under way");
    }
    if (facts->is_rewriting) {
        object(reads, READS_LOADING, "a load or a repair is under way");
    }
    if (diverged != NULL) {
        object(reads, READS_DIVERGED, "the target has diverged: %.400s", diverged);
    }
    if (facts->differing_table != NULL) {
        object(reads, READS_DIVERGED, "verify found rows that differ in table %.200s",
               facts->differing_table);
    }
    if (lost_copy != NULL) {
        object(reads, READS_DIVERGED, "the target lacks the copy of table %.200s", lost_copy);
    }
}

/* The target may be at one point just now, but these settings let any commit take it from there. */
static void check_settings(const struct group_state *group, const struct plain_reads_facts *facts,
                           struct plain_reads *reads)
{
    bool has_several = group->queue_count > 1;
    bool is_atomic = group->settings.mode == MODE_ATOMIC;
    for (size_t i = 0; has_several && i < group->queue_count; i++) {
        if (!group->queues[i].settings.sync) {
            object(reads, READS_SYNC_OFF, "sync is off for queue %s, so it commits by itself",
                   group->queues[i].name);
        }
    }
    if (has_several && !is_atomic) {
        object(reads, READS_MODE, "under mode=%s each queue commits by itself",
               group->settings.mode == MODE_STEP ? "step" : "received");
    }
    for (size_t i = 0; facts->target_is_parallel && i < group->queue_count; i++) {
        const struct settings *settings = &group->queues[i].settings;
        if (!(is_atomic && settings->sync) && settings->commit_order == COMMIT_ANY &&
            settings->agents > 1) {
            object(reads, READS_COMMIT_ORDER,
                   "under commit_order=any queue %s commits out of source order",
                   group->queues[i].name);
        }
    }
}

static void check_position(const struct group_state *group, const struct verdict_queue *queues,
                           struct plain_reads *reads)
{
    lsn_t highest = LSN_NONE;
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct table_copy *copy = queues[i].latest_copy;
        highest = lsn_max(highest, queues[i].progress.highest_lsn);
        highest = lsn_max(highest, copy != NULL ? copy->lsn : LSN_NONE);
    }
    for (size_t i = 0; i < group->queue_count; i++) {
        lsn_t applied = applied_through(&group->queues[i], &queues[i].progress);
        if (applied < highest) {
            object(reads, READS_CATCHING_UP,
                   "the target has rows from LSN %s, but queue %s has applied only through LSN %s",
                   lsn_text(highest).text, group->queues[i].name, lsn_text(applied).text);
        }
    }
}

struct plain_reads plain_reads_judge(const struct group_state *group,
                                     const struct plain_reads_facts *facts)
{
    struct plain_reads reads = {READS_CONSISTENT, ""};
    if (facts->target_is_unreadable) {
        object(&reads, READS_UNKNOWN, "the target cannot be read");
    }
    check_rows(group, facts, &reads);
    if (group->phase == GROUP_OPEN) {
        check_settings(group, facts, &reads);
    }
    check_position(group, facts->queues, &reads);
    return reads;
}
