#include "ops/common/group_scan.h"

#include "base/mem.h"
#include "coordinator/failover_record.h"
#include "coordinator/store/held_input.h"
#include "coordinator/stores.h"
#include "coordinator/time_to_lsn.h"
#include "coordinator/verdict_facts.h"
#include "message/decode.h"
#include "queue/walk.h"
#include "targets/record.h"

#include <stdlib.h>

enum {
    PEEK_MAX_FRAMES = 2048,
    COUNT_MAX_BYTES = 16 << 20,
};

struct group_scan *group_scan_new(struct control *control, const struct group_state *group,
                                  int timeout_ms)
{
    struct group_scan *scan = mem_alloc(sizeof *scan);
    *scan = (struct group_scan){
        .group_state = group,
        .stores = mem_zeroed(group->queue_count, sizeof *scan->stores),
        .facts = mem_zeroed(group->queue_count, sizeof *scan->facts),
    };
    for (size_t i = 0; i < group->queue_count; i++) {
        struct group_scan_store *store = &scan->stores[i];
        struct error err = {0};
        store->queue = stores_open_queue(control, group, &group->queues[i], timeout_ms, &err);
        if (store->queue != NULL && queue_info(store->queue, &store->info, &err) &&
            stores_check_same_file(control, &group->queues[i], &store->info, &err)) {
            scan->facts[i].deleted_lsn = store->info.deleted_lsn;
            continue;
        }
        queue_free(store->queue);
        *store = (struct group_scan_store){.fault = err};
    }
    return scan;
}

void group_scan_free(struct group_scan *scan)
{
    if (scan == NULL) {
        return;
    }
    for (size_t i = 0; i < scan->group_state->queue_count; i++) {
        queue_free(scan->stores[i].queue);
        progress_free(&scan->facts[i].progress);
    }
    table_copies_free(&scan->copies);
    source_state_free(&scan->source_state);
    free(scan->difference);
    free(scan->barriers);
    free(scan->stores);
    free(scan->facts);
    free(scan);
}

static bool read_copies(struct group_scan *scan, struct control *control, struct target *target,
                        struct error *err)
{
    const struct group_state *group = scan->group_state;
    table_copies_free(&scan->copies);
    source_state_free(&scan->source_state);
    scan->source_state = (struct source_state){0};
    bool ok = source_state_read(control, group->name, &scan->source_state, err) &&
              target_read_copies(target, &scan->copies, err);
    verdict_facts_place_copies(group, &scan->copies, scan->facts);
    const char *lost =
        ok ? verdict_facts_lost_copy(group, &scan->source_state, &scan->copies) : NULL;
    const struct source_state_slot *held = held_input_find(&scan->source_state, group);
    for (size_t i = 0; i < group->queue_count; i++) {
        scan->facts[i].lost_copy = lost;
        scan->facts[i].input_error = held != NULL ? held->last_error : NULL;
    }
    return ok;
}

/* Once for a scan. */
static bool read_differences(struct group_scan *scan, const struct schema_audit *audit,
                             enum target_stage stage, struct error *err)
{
    const struct group_state *group = scan->group_state;
    if (scan->has_read_differences) {
        return true;
    }
    struct schema_outcome outcome = {.is_audited = true};
    bool has_gone_back = false;
    bool ok = group->phase == GROUP_FAILED_OVER ||
              failover_record_has_gone_back(audit->control, audit->target, group->name,
                                            &has_gone_back, err);
    if (has_gone_back) {
        outcome.sentence =
            mem_format(FAILOVER_RECORD_GONE_BACK "; run: lockstep verify %s --repair", group->name);
    } else if (stage != TARGET_FOLLOWING && group->phase != GROUP_FAILED_OVER) {
        struct error fenced;
        target_fail_not_following(audit->target, &fenced);
        outcome.sentence = mem_format("%s; %s", fenced.message, fenced.hint);
    } else {
        ok = ok && verdict_facts_read_differences(audit, scan->audits_afresh, &outcome, err);
    }
    free(scan->difference);
    scan->difference = outcome.sentence;
    for (size_t i = 0; i < group->queue_count; i++) {
        scan->facts[i].difference = scan->difference;
    }
    scan->has_read_differences = ok;
    scan->is_unaudited = ok && !outcome.is_audited;
    return ok;
}

/* In one snapshot, or a round that commits meanwhile would look like half of one. */
static bool read_progress(struct group_scan *scan, struct target *target, enum target_stage *stage,
                          struct error *err)
{
    bool ok = target_read_begin(target, err) && target_read_stage(target, stage, err) &&
              verdict_facts_read_progress(target, scan->group_state, scan->facts, err);
    target_rollback(target);
    return ok;
}

bool group_scan_read_target(struct group_scan *scan, struct control *control, int timeout_ms,
                            struct error *err)
{
    const struct group_state *group = scan->group_state;
    struct target *target = stores_open_target_briefly(control, group, timeout_ms, err);
    const struct schema_audit audit = {control, group, target, timeout_ms, NULL};
    enum target_stage stage = TARGET_FOLLOWING;
    bool ok = target != NULL && read_progress(scan, target, &stage, err) &&
              read_copies(scan, control, target, err) && read_differences(scan, &audit, stage, err);
    target_free(target);
    return ok;
}

/* What cannot be read cannot be applied either, so it sets no limit of this kind. */
static void find_time_bound(struct group_scan *scan, size_t index, bool bounded)
{
    const struct group_state *group = scan->group_state;
    struct group_scan_store *store = &scan->stores[index];
    struct gate_time_bound *time_bound = &scan->facts[index].time_bound;
    if (group->phase == GROUP_FAILED_OVER || !gate_is_clearing(group)) {
        return;
    }
    const struct time_to_lsn_question question = {
        .after = group->cleared_lsn,
        .limit = LSN_MAX,
        .until_us = group->applyupto_time_us,
        .bounded = bounded,
    };
    struct error err = {0};
    if (store->queue == NULL) {
        *time_bound = (struct gate_time_bound){.through = LSN_MAX};
    } else if (!time_to_lsn_scan(store->queue, &question, time_bound, &err)) {
        time_bound->through = LSN_MAX;
        store->fault = err;
    }
}

/* Sets the store's fault if the frame cannot be read. */
static bool visit_next(struct group_scan_store *store, struct queue_walk *walk,
                       void (*visit)(void *context, lsn_t lsn, int64_t time_us), void *context)
{
    struct error err;
    bool ok = queue_walk_visit(walk, visit, context, &err);
    if (!ok) {
        store->fault = err;
    }
    return ok;
}

static void note_barrier(struct group_scan *scan, lsn_t lsn)
{
    scan->barriers = mem_grow(scan->barriers, &scan->barrier_capacity, scan->barrier_count + 1,
                              sizeof *scan->barriers);
    scan->barriers[scan->barrier_count++] = lsn;
}

lsn_t group_scan_next_barrier(const struct group_scan *scan, lsn_t lsn)
{
    for (size_t i = 0; i < scan->group_state->queue_count; i++) {
        lsn = lsn_max(lsn, scan->facts[i].progress.highest_lsn);
    }
    lsn_t next = LSN_MAX;
    for (size_t i = 0; i < scan->barrier_count; i++) {
        next = scan->barriers[i] > lsn ? lsn_min(next, scan->barriers[i]) : next;
    }
    return next != LSN_MAX ? next : LSN_NONE;
}

static void judge_stop(struct group_scan *scan, size_t index)
{
    const struct queue_state *queue = &scan->group_state->queues[index];
    scan->facts[index].has_refused_barrier =
        queue->stopped && queue->stopped_lsn != LSN_NONE &&
        queue->stopped_lsn == group_scan_next_barrier(scan, queue->stopped_lsn - 1);
}

void group_scan_scan(struct group_scan *scan, size_t index)
{
    struct group_scan_store *store = &scan->stores[index];
    struct queue_walk walk;
    if (store->queue != NULL && queue_walk_start(&walk, store->queue, &store->fault)) {
        queue_walk_resume(&walk, &store->checked);
        while (queue_walk_has_more(&walk) && visit_next(store, &walk, NULL, NULL)) {
            if (walk.was_barrier) {
                note_barrier(scan, walk.cursor.complete_lsn);
            }
        }
        store->checked = walk.cursor;
        scan->facts[index].readable_lsn = walk.cursor.complete_lsn;
    }
    judge_stop(scan, index);
    /* Second, so that it covers all that counts as readable. */
    find_time_bound(scan, index, false);
}

void group_scan_resume(struct group_scan *scan, const struct group_scan *earlier)
{
    for (size_t i = 0; i < earlier->barrier_count; i++) {
        note_barrier(scan, earlier->barriers[i]);
    }
    for (size_t i = 0; i < scan->group_state->queue_count; i++) {
        const struct queue_state *same =
            group_state_queue(earlier->group_state, scan->group_state->queues[i].name);
        if (same != NULL) {
            scan->stores[i].checked = earlier->stores[same - earlier->group_state->queues].checked;
        }
    }
}

struct counting {
    const struct progress *progress;
    struct group_scan_tally tally;
};

static void note_time(struct group_scan_tally *tally, lsn_t lsn, int64_t time_us)
{
    bool later =
        lsn > tally->known_lsn || (lsn == tally->known_lsn && time_us > tally->known_time_us);
    if (lsn <= tally->point && time_us != 0 && later) {
        tally->known_lsn = lsn;
        tally->known_time_us = time_us;
    }
}

static void note_commit(void *context, lsn_t lsn, int64_t time_us)
{
    struct counting *counting = context;
    note_time(&counting->tally, lsn, time_us);
    if (lsn > counting->tally.point && !progress_contains(counting->progress, lsn)) {
        counting->tally.stranded++;
    }
}

/* The last frame at or below the point tells the latest time, if it tells any. */
static void seek_point(struct queue_walk *walk, lsn_t point)
{
    struct queue_info sound = walk->info;
    sound.next_sequence = walk->end;
    int64_t last = cursor_find_above(walk->queue, &sound, point) - 1;
    struct error ignored;
    struct frame *frame = NULL;
    if (last > sound.first_sequence && cursor_reread(walk->queue, last, &frame, &ignored) &&
        frame->header.through_time_us != 0) {
        queue_walk_seek(walk, last);
    }
    free(frame);
}

void group_scan_tally(struct group_scan *scan, size_t index, struct group_scan_tally *tally)
{
    struct group_scan_store *store = &scan->stores[index];
    struct queue_walk walk;
    if (store->queue == NULL || !queue_walk_start(&walk, store->queue, &store->fault)) {
        return;
    }
    walk.end = store->checked.sequence;
    seek_point(&walk, tally->point);
    struct counting counting = {&scan->facts[index].progress, *tally};
    do {
        note_time(&counting.tally, walk.cursor.complete_lsn, walk.cursor.complete_time_us);
    } while (queue_walk_has_more(&walk) && visit_next(store, &walk, note_commit, &counting));
    note_time(&counting.tally, walk.info.deleted_lsn, walk.info.deleted_time_us);
    *tally = counting.tally;
}

struct peek {
    const struct progress *progress;
    struct group_scan_pending pending;
};

static void note_pending(void *context, lsn_t lsn, int64_t time_us)
{
    struct peek *peek = context;
    if (peek->pending.lsn == LSN_NONE && !progress_contains(peek->progress, lsn)) {
        peek->pending.lsn = lsn;
        peek->pending.time_us = time_us;
    }
}

static struct group_scan_pending peek_store(struct group_scan *scan, size_t index)
{
    struct group_scan_store *store = &scan->stores[index];
    struct verdict_queue *facts = &scan->facts[index];
    struct peek peek = {.progress = &facts->progress};
    struct queue_walk walk;
    if (store->queue == NULL || !queue_walk_start(&walk, store->queue, &store->fault)) {
        return peek.pending;
    }
    facts->readable_lsn = walk.info.complete_lsn;
    lsn_t passed = applied_through(&scan->group_state->queues[index], &facts->progress);
    if (walk.info.complete_lsn <= passed) {
        return peek.pending;
    }
    queue_walk_seek(&walk, cursor_find_above(store->queue, &walk.info, passed));
    for (int reads = 0; queue_walk_has_more(&walk) && peek.pending.lsn == LSN_NONE; reads++) {
        if (reads == PEEK_MAX_FRAMES) {
            peek.pending.gave_up = true;
            break;
        }
        if (!visit_next(store, &walk, note_pending, &peek)) {
            facts->readable_lsn = passed;
            break;
        }
        passed = walk.cursor.complete_lsn;
        if (walk.was_barrier) {
            note_barrier(scan, passed);
        }
        peek.pending.put_time_us = walk.put_time_us;
    }
    return peek.pending;
}

struct group_scan_pending group_scan_peek(struct group_scan *scan, size_t index)
{
    struct group_scan_pending pending = peek_store(scan, index);
    judge_stop(scan, index);
    find_time_bound(scan, index, true);
    return pending;
}

static void count_commit(void *context, lsn_t lsn, int64_t time_us)
{
    (void)time_us;
    struct group_scan_count *count = context;
    count->transactions += lsn > count->above_lsn;
}

bool group_scan_count(struct group_scan *scan, size_t index, lsn_t through_lsn,
                      struct group_scan_count *count)
{
    struct group_scan_store *store = &scan->stores[index];
    if (through_lsn <= count->above_lsn || store->queue == NULL) {
        return through_lsn <= count->above_lsn;
    }
    if (count->next_sequence < store->info.first_sequence) {
        count->next_sequence = cursor_find_above(store->queue, &store->info, count->above_lsn);
        count->transactions = 0;
    }
    struct queue_walk walk = queue_walk_over(store->queue, &store->info);
    queue_walk_seek(&walk, count->next_sequence);
    size_t bytes = 0;
    for (int reads = 0; queue_walk_has_more(&walk); reads++) {
        struct error ignored;
        struct frame *frame = NULL;
        if (reads == PEEK_MAX_FRAMES || bytes > COUNT_MAX_BYTES ||
            !queue_walk_next(&walk, &frame, &ignored) || frame == NULL) {
            return false;
        }
        struct group_scan_count next = *count;
        bool beyond = frame->header.through_lsn > through_lsn;
        bool counted = !beyond && frame->header.sequence == count->next_sequence &&
                       frame_each_commit(frame, count_commit, &next, &ignored);
        bytes += frame->size;
        free(frame);
        if (!counted) {
            return beyond;
        }
        *count = next;
        count->next_sequence++;
    }
    return true;
}
