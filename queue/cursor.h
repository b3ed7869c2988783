/* Reads a queue in order and checks that its frames make sense together: dense sequence numbers,
 * epochs and LSNs that never go back, spans that are opened and closed. */
#ifndef QUEUE_CURSOR_H
#define QUEUE_CURSOR_H

#include "queue/queue.h"

/* Plain data: a copy reads on from the same place. */
struct cursor {
    int64_t sequence; /* Of the next frame. */
    /* Every transaction at or below this LSN is whole in the frames passed so far. */
    lsn_t complete_lsn;
    int64_t complete_time_us;
    int64_t epoch;
    int64_t span_first; /* Where the open span began; 0 if none is open. */
    bool maybe_in_span; /* A span whose first part was dropped may still be open. */
};

/* Before the oldest frame kept. Dropping can stop inside a span that is already applied or void,
 * and the cursor passes the rest of such a span with `span_first` at 0. */
struct cursor cursor_at_start(const struct queue_info *info);

/* Checks the next frame and moves past it. Damage is ERROR_INCONSISTENT and leaves the cursor. */
bool cursor_pass(struct cursor *cursor, const struct frame *frame, struct error *err);

/* queue_read, then cursor_pass. *frame is NULL at the end of the queue. */
bool cursor_next(struct cursor *cursor, struct queue *queue, struct frame **frame,
                 struct error *err);

/* Reads again a frame that a cursor has passed. Its absence is ERROR_INCONSISTENT. */
bool cursor_reread(struct queue *queue, int64_t sequence, struct frame **frame, struct error *err);

/* After a failed read: whether that is only because an applier has dropped the frame, which proves
 * that it was applied. If so, `info` is where the queue stands now. If the queue is too busy to
 * say, that replaces `err`, which would pass for damage. */
bool cursor_was_dropped(struct queue *queue, int64_t sequence, struct queue_info *info,
                        struct error *err);

/* The first frame that reaches above `lsn`, by bisection. One that cannot be read is taken to:
 * whoever reads on from there finds out why. */
int64_t cursor_find_above(struct queue *queue, const struct queue_info *info, lsn_t lsn);

#endif
