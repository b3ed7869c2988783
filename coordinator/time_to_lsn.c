#include "coordinator/time_to_lsn.h"

#include "base/clock.h"
#include "base/mem.h"
#include "coordinator/store/time_postings.h"
#include "coordinator/stores.h"
#include "message/decode.h"
#include "queue/walk.h"

#include <stdlib.h>
#include <string.h>

#define SLICE_BYTES (16 * MEBIBYTE)
#define SLICE_FRAMES 8192
#define QUEUE_TIMEOUT_MS 1000
#define REOPEN_US (10 * US_PER_SECOND)

/* The frame in which a scan ended. The next usually begins there, and one frame can hold many
 * rounds of step mode. */
struct bookmark {
    struct frame *frame; /* NULL if there is none. */
    lsn_t after;         /* No earlier frame has a transaction above this. */
};

struct opened {
    struct queue *queue;
    struct bookmark bookmark;
    int64_t reopen_us; /* It could not be opened, and is left to its applier until then. */
};

struct time_to_lsn {
    struct control *control;
    size_t own; /* `count` if the caller applies none. */
    struct opened *queues;
    size_t count;
};

struct scan {
    const struct time_to_lsn_question *question;
    struct gate_time_bound *time_bound;
};

static void note_commit(void *context, lsn_t lsn, int64_t time_us)
{
    const struct scan *scan = context;
    struct gate_time_bound *time_bound = scan->time_bound;
    if (lsn <= scan->question->after || lsn > scan->question->limit ||
        time_bound->late_lsn != LSN_NONE) {
        return;
    }
    if (time_us > scan->question->until_us) {
        time_bound->late_lsn = lsn;
        time_bound->late_time_us = time_us;
    } else {
        time_bound->last_lsn = lsn;
    }
}

/* Returns the first frame to look at if the bookmark has it; otherwise the walk will give it. */
static struct frame *seek(struct queue_walk *walk, struct bookmark *bookmark, lsn_t after)
{
    struct frame *frame = bookmark->frame;
    bookmark->frame = NULL;
    if (frame != NULL && bookmark->after <= after && frame->header.through_lsn > after) {
        queue_walk_seek(walk, frame->header.sequence + 1);
        return frame;
    }
    free(frame);
    queue_walk_seek(walk, cursor_find_above(walk->queue, &walk->info, after));
    return NULL;
}

/* A slice never ends before it has got somewhere, however long a transaction is. */
static bool slice_is_over(const struct scan *scan, int frames, size_t bytes)
{
    return scan->question->bounded && (frames >= SLICE_FRAMES || bytes >= SLICE_BYTES) &&
           scan->time_bound->through > scan->question->after;
}

static bool scan_from(struct queue *queue, struct bookmark *bookmark,
                      const struct time_to_lsn_question *question,
                      struct gate_time_bound *time_bound, struct error *err)
{
    *time_bound = (struct gate_time_bound){.through = question->after};
    struct queue_walk walk;
    if (question->after >= question->limit) {
        return true;
    }
    if (!queue_walk_start(&walk, queue, err)) {
        return false;
    }
    struct frame *frame = seek(&walk, bookmark, question->after);
    struct scan scan = {question, time_bound};
    size_t bytes = 0;
    for (int frames = 1;; frames++, frame = NULL) {
        if (frame == NULL && !queue_walk_next(&walk, &frame, err)) {
            return false;
        }
        if (frame == NULL) {
            lsn_t complete = question->limit == LSN_MAX ? LSN_MAX : walk.info.complete_lsn;
            time_bound->through = lsn_max(time_bound->through, complete);
            break;
        }
        free(bookmark->frame);
        *bookmark = (struct bookmark){frame, time_bound->through};
        if (!frame_each_commit(frame, note_commit, &scan, err)) {
            return false;
        }
        time_bound->through = lsn_max(time_bound->through, frame->header.through_lsn);
        bytes += frame->size;
        if (time_bound->through >= question->limit || time_bound->late_lsn != LSN_NONE ||
            slice_is_over(&scan, frames, bytes)) {
            break;
        }
    }
    /* What was dropped was applied, and a point must not fall below it. */
    if (walk.info.deleted_lsn > question->after) {
        time_bound->last_lsn = lsn_max(time_bound->last_lsn, walk.info.deleted_lsn);
    }
    time_bound->through = time_bound->late_lsn != LSN_NONE
                              ? time_bound->late_lsn - 1
                              : lsn_min(time_bound->through, question->limit);
    return true;
}

bool time_to_lsn_scan(struct queue *queue, const struct time_to_lsn_question *question,
                      struct gate_time_bound *time_bound, struct error *err)
{
    struct bookmark bookmark = {0};
    bool ok = scan_from(queue, &bookmark, question, time_bound, err);
    free(bookmark.frame);
    return ok;
}

struct newest {
    lsn_t lsn;
    int64_t time_us;
};

static void note_time(void *context, lsn_t lsn, int64_t time_us)
{
    struct newest *newest = context;
    if (lsn <= newest->lsn && time_us > newest->time_us) {
        newest->time_us = time_us;
    }
}

bool time_to_lsn_newest(struct queue *queue, lsn_t lsn, int64_t *time_us, struct error *err)
{
    struct newest newest = {.lsn = lsn};
    struct queue_walk walk;
    bool ok = queue_walk_start(&walk, queue, err);
    queue_walk_seek(&walk, walk.info.first_sequence);
    for (lsn_t through = LSN_NONE; ok && through <= lsn && queue_walk_has_more(&walk);) {
        ok = queue_walk_visit(&walk, note_time, &newest, err);
        through = walk.cursor.complete_lsn;
        note_time(&newest, through, walk.cursor.complete_time_us);
    }
    note_time(&newest, walk.info.deleted_lsn, walk.info.deleted_time_us);
    *time_us = newest.time_us;
    return ok;
}

struct time_to_lsn *time_to_lsn_new(struct control *control, const struct group_state *group,
                                    const char *own)
{
    const struct queue_state *own_queue = group_state_queue(group, own);
    struct time_to_lsn *time_index = mem_alloc(sizeof *time_index);
    *time_index = (struct time_to_lsn){
        .control = control,
        .own = own_queue != NULL ? (size_t)(own_queue - group->queues) : group->queue_count,
        .queues = mem_zeroed(group->queue_count, sizeof *time_index->queues),
        .count = group->queue_count,
    };
    return time_index;
}

void time_to_lsn_free(struct time_to_lsn *time_index)
{
    if (time_index == NULL) {
        return;
    }
    for (size_t i = 0; i < time_index->count; i++) {
        queue_free(time_index->queues[i].queue);
        free(time_index->queues[i].bookmark.frame);
    }
    free(time_index->queues);
    free(time_index);
}

struct queue *time_to_lsn_queue(struct time_to_lsn *time_index, const struct group_state *group,
                                size_t index, struct error *err)
{
    if (time_index->queues[index].queue == NULL) {
        struct control *control = time_index->control;
        const struct queue_state *row = &group->queues[index];
        bool is_sibling = time_index->own < time_index->count && index != time_index->own;
        struct queue_info info;
        time_index->queues[index].queue =
            is_sibling ? stores_open_sibling(control, group, row, QUEUE_TIMEOUT_MS, &info, err)
                       : stores_open_queue(control, group, row, QUEUE_TIMEOUT_MS, err);
    }
    return time_index->queues[index].queue;
}

/* Sets *found only if it sets *is_here. */
static bool scan_queue(struct time_to_lsn *time_index, const struct group_state *group,
                       size_t index, const struct time_to_lsn_question *question,
                       struct gate_time_bound *found, bool *is_here, struct error *err)
{
    struct opened *opened = &time_index->queues[index];
    int64_t now_us = clock_monotonic_us();
    *is_here = false;
    if (now_us < opened->reopen_us) {
        return true;
    }
    if (time_to_lsn_queue(time_index, group, index, err) == NULL) {
        bool may_be_elsewhere = control_has_leases(time_index->control) && index != time_index->own;
        opened->reopen_us = may_be_elsewhere ? now_us + REOPEN_US : 0;
        return may_be_elsewhere;
    }
    *is_here = true;
    struct time_to_lsn_question rest = *question;
    rest.after = lsn_max(rest.after, applied_as_published(&group->queues[index]));
    return scan_from(opened->queue, &opened->bookmark, &rest, found, err) ||
           error_wrap(err, "queue %s", group->queues[index].name);
}

/* If any applier can open every queue, it needs no postings. If none can, each of them posts. */
bool time_to_lsn_scan_group(struct time_to_lsn *time_index, const struct group_state *group,
                            bool only_synchronized, const struct time_to_lsn_question *question,
                            struct gate_time_bound *time_bound, struct error *err)
{
    *time_bound = (struct gate_time_bound){.through = question->limit};
    struct gate_time_bound *posted = NULL;
    struct gate_time_bound own = {0};
    bool has_own = false;
    bool ok = true;
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        if (only_synchronized && !group->queues[i].settings.sync) {
            continue;
        }
        struct gate_time_bound found = {0};
        bool is_here = false;
        ok = scan_queue(time_index, group, i, question, &found, &is_here, err);
        if (ok && !is_here && posted == NULL) {
            posted = mem_zeroed(group->queue_count, sizeof *posted);
            ok = time_postings_read(time_index->control, group, question, posted, err);
        }
        if (ok) {
            gate_merge_bounds(time_bound, is_here ? &found : &posted[i]);
        }
        if (i == time_index->own) {
            own = found;
            has_own = true;
        }
    }
    if (ok && has_own && posted != NULL &&
        memcmp(&own, &posted[time_index->own], sizeof own) != 0) {
        ok = time_postings_post(time_index->control, group, group->queues[time_index->own].name,
                                question, &own, err);
    }
    free(posted);
    return ok;
}
