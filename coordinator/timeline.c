#include "coordinator/timeline.h"

#include "base/mem.h"
#include "coordinator/stores.h"
#include "message/decode.h"
#include "queue/cursor.h"

#include <stdlib.h>

#define SLICE_BYTES (16 * MEBIBYTE)
#define SLICE_FRAMES 8192
#define QUEUE_TIMEOUT_MS 1000

struct timeline {
    struct control *control;
    struct queue **queues;
    size_t count;
};

/* Reads frames in order, passing over those that an applier drops meanwhile. */
struct walk {
    struct queue *queue;
    struct queue_info info;
    int64_t sequence;
    int64_t end; /* Fixed, so that a busy producer cannot keep us here. */
};

static bool walk_start(struct walk *walk, struct queue *queue, struct error *err)
{
    *walk = (struct walk){.queue = queue};
    bool ok = queue_info(queue, &walk->info, err);
    walk->sequence = walk->info.first_sequence;
    walk->end = walk->info.next_sequence;
    return ok;
}

/* *frame is NULL at the end. */
static bool walk_next(struct walk *walk, struct frame **frame, struct error *err)
{
    *frame = NULL;
    while (walk->sequence < walk->end && !queue_read(walk->queue, walk->sequence, frame, err)) {
        if (!cursor_was_dropped(walk->queue, walk->sequence, &walk->info)) {
            return false;
        }
        walk->sequence = walk->info.first_sequence;
    }
    walk->sequence++;
    return true;
}

struct scan {
    const struct timeline_question *question;
    struct gate_reach *reach;
};

static void note_commit(void *context, lsn_t lsn, int64_t time_us)
{
    const struct scan *scan = context;
    struct gate_reach *reach = scan->reach;
    if (lsn <= scan->question->after || lsn > scan->question->limit ||
        reach->late_lsn != LSN_NONE) {
        return;
    }
    if (time_us > scan->question->until_us) {
        reach->late_lsn = lsn;
        reach->late_time_us = time_us;
    } else {
        reach->last_lsn = lsn;
    }
}

bool timeline_scan(struct queue *queue, const struct timeline_question *question,
                   struct gate_reach *reach, struct error *err)
{
    *reach = (struct gate_reach){.through = question->after};
    struct walk walk;
    if (!walk_start(&walk, queue, err)) {
        return false;
    }
    walk.sequence = cursor_find_above(queue, &walk.info, question->after);
    lsn_t complete = question->limit == LSN_MAX ? LSN_MAX : walk.info.complete_lsn;
    struct scan scan = {question, reach};
    size_t bytes = 0;
    for (int frames = 0; reach->through < question->limit && reach->late_lsn == LSN_NONE;
         frames++) {
        /* A slice never ends before it has got somewhere, however long a transaction is. */
        if (question->bounded && (frames >= SLICE_FRAMES || bytes >= SLICE_BYTES) &&
            reach->through > question->after) {
            break;
        }
        struct frame *frame = NULL;
        if (!walk_next(&walk, &frame, err)) {
            return false;
        }
        if (frame == NULL) {
            reach->through = lsn_max(reach->through, complete);
            break;
        }
        bool ok = frame_each_commit(frame, note_commit, &scan, err);
        lsn_t through = frame->header.through_lsn;
        bytes += frame->size;
        free(frame);
        if (!ok) {
            return false;
        }
        reach->through = lsn_max(reach->through, through);
    }
    reach->through = reach->late_lsn != LSN_NONE ? reach->late_lsn - 1
                                                 : lsn_min(reach->through, question->limit);
    return true;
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

bool timeline_newest(struct queue *queue, lsn_t lsn, int64_t *time_us, struct error *err)
{
    struct newest newest = {.lsn = lsn};
    struct walk walk;
    bool ok = walk_start(&walk, queue, err);
    for (lsn_t through = LSN_NONE; ok && through <= lsn;) {
        struct frame *frame = NULL;
        ok = walk_next(&walk, &frame, err);
        if (frame == NULL) {
            break;
        }
        ok = frame_each_commit(frame, note_time, &newest, err);
        through = frame->header.through_lsn;
        note_time(&newest, through, frame->header.through_time_us);
        free(frame);
    }
    note_time(&newest, walk.info.deleted_lsn, walk.info.deleted_time_us);
    *time_us = newest.time_us;
    return ok;
}

struct timeline *timeline_new(struct control *control, const struct group_view *view)
{
    struct timeline *timeline = mem_alloc(sizeof *timeline);
    *timeline = (struct timeline){
        .control = control,
        .queues = (struct queue **)mem_zeroed(view->queue_count, sizeof(struct queue *)),
        .count = view->queue_count,
    };
    return timeline;
}

void timeline_free(struct timeline *timeline)
{
    if (timeline == NULL) {
        return;
    }
    for (size_t i = 0; i < timeline->count; i++) {
        queue_free(timeline->queues[i]);
    }
    free((void *)timeline->queues);
    free(timeline);
}

struct queue *timeline_queue(struct timeline *timeline, const struct group_view *view, size_t index,
                             struct error *err)
{
    if (timeline->queues[index] == NULL) {
        timeline->queues[index] =
            stores_open_queue(timeline->control, view, &view->queues[index], QUEUE_TIMEOUT_MS, err);
    }
    return timeline->queues[index];
}

bool timeline_reach(struct timeline *timeline, const struct group_view *view,
                    bool only_synchronized, const struct timeline_question *question,
                    struct gate_reach *reach, struct error *err)
{
    *reach = (struct gate_reach){.through = question->limit};
    for (size_t i = 0; i < view->queue_count; i++) {
        const struct queue_view *queue = &view->queues[i];
        if (only_synchronized && !queue->settings.sync) {
            continue;
        }
        struct queue *store = timeline_queue(timeline, view, i, err);
        if (store == NULL) {
            return false;
        }
        struct timeline_question own = *question;
        own.after = lsn_max(own.after, gate_applied_lsn(queue));
        struct gate_reach found;
        if (!timeline_scan(store, &own, &found, err)) {
            return error_wrap(err, "queue %s", queue->name);
        }
        gate_merge_reach(reach, &found);
    }
    return true;
}
