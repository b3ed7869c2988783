#include "queue/walk.h"

#include "message/decode.h"

#include <stdlib.h>

struct queue_walk queue_walk_over(struct queue *queue, const struct queue_info *info)
{
    return (struct queue_walk){
        .queue = queue,
        .info = *info,
        .cursor = cursor_at_start(info),
        .end = info->next_sequence,
        .checks_order = true,
    };
}

bool queue_walk_start(struct queue_walk *walk, struct queue *queue, struct error *err)
{
    struct queue_info info = {0};
    bool ok = queue_info(queue, &info, err);
    *walk = queue_walk_over(queue, &info);
    return ok;
}

void queue_walk_resume(struct queue_walk *walk, const struct cursor *earlier)
{
    struct error ignored;
    struct frame *last = NULL;
    if (earlier->sequence > walk->cursor.sequence && earlier->sequence <= walk->end &&
        cursor_reread(walk->queue, earlier->sequence - 1, &last, &ignored) &&
        last->header.epoch == earlier->epoch && last->header.through_lsn == earlier->complete_lsn) {
        walk->cursor = *earlier;
    }
    free(last);
}

void queue_walk_seek(struct queue_walk *walk, int64_t sequence)
{
    walk->cursor.sequence = sequence;
    walk->checks_order = false;
}

bool queue_walk_has_more(const struct queue_walk *walk)
{
    return walk->cursor.sequence < walk->end;
}

static bool pass(struct queue_walk *walk, const struct frame *frame, struct error *err)
{
    walk->put_time_us = frame->header.put_time_us;
    walk->was_barrier = frame->header.barrier != BARRIER_NONE;
    if (walk->checks_order) {
        return cursor_pass(&walk->cursor, frame, err);
    }
    walk->cursor.sequence++;
    walk->cursor.complete_lsn = frame->header.through_lsn;
    walk->cursor.complete_time_us = frame->header.through_time_us;
    return true;
}

/* Reads the frame at the cursor, which moves only over what has been dropped. */
static bool read_next(struct queue_walk *walk, struct frame **frame, struct error *err)
{
    *frame = NULL;
    while (queue_walk_has_more(walk) &&
           !cursor_reread(walk->queue, walk->cursor.sequence, frame, err)) {
        if (!cursor_was_dropped(walk->queue, walk->cursor.sequence, &walk->info, err)) {
            return false;
        }
        walk->cursor = cursor_at_start(&walk->info);
    }
    return true;
}

bool queue_walk_next(struct queue_walk *walk, struct frame **frame, struct error *err)
{
    if (read_next(walk, frame, err) && (*frame == NULL || pass(walk, *frame, err))) {
        return true;
    }
    free(*frame);
    *frame = NULL;
    return false;
}

bool queue_walk_visit(struct queue_walk *walk,
                      void (*visit)(void *context, lsn_t lsn, int64_t time_us), void *context,
                      struct error *err)
{
    struct frame *frame = NULL;
    bool ok = read_next(walk, &frame, err);
    struct queue_walk after = *walk;
    after.was_barrier = false;
    if (frame != NULL) {
        ok = pass(&after, frame, err) && frame_each_commit(frame, visit, context, err);
    }
    if (ok) {
        *walk = after;
    }
    free(frame);
    return ok;
}
