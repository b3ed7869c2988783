/* The first of an applier's two cursors. It checks every frame to the end of the queue, however far
 * that is ahead of apply, and so learns what may be published.
 *
 * Frames stay in memory for the second cursor while they fit. The rest are swept: let go, to be
 * read again when they are due. Where another process has checked the queue, it is never advanced,
 * and checks each frame as the second cursor takes it. */
#ifndef APPLIER_READ_READ_AHEAD_H
#define APPLIER_READ_READ_AHEAD_H

#include "queue/cursor.h"

struct read_ahead;

/* What one call of read_ahead_advance found. */
struct browsed {
    const lsn_t *commits; /* Of the transactions read, ascending; valid until the next call. */
    size_t commit_count;
    int64_t frames_swept;
    bool at_end;
};

/* Borrows the queue. */
struct read_ahead *read_ahead_new(struct queue *queue, const struct queue_info *info);
void read_ahead_free(struct read_ahead *read_ahead);

/* Reads a bounded amount more, keeping at most `room` bytes of frames. On failure `browsed` still
 * tells what came before, and the next call tries the same frame again. */
bool read_ahead_advance(struct read_ahead *read_ahead, size_t room, struct browsed *browsed,
                        struct error *err);

/* How far the queue is checked. */
const struct cursor *read_ahead_cursor(const struct read_ahead *read_ahead);

/* Whether a checked frame is still in memory. */
bool read_ahead_has(const struct read_ahead *read_ahead, int64_t sequence);

/* Hands over a checked frame, from memory or from the queue. Ask for each in turn. *frame is NULL
 * at the end of the queue. */
bool read_ahead_take(struct read_ahead *read_ahead, int64_t sequence, struct frame **frame,
                     struct error *err);

/* Goes on from the oldest frame that is left, after another process has dropped the next one. */
void read_ahead_restart(struct read_ahead *read_ahead, const struct queue_info *info);

/* The last frame that nothing above `lsn` needs, of those checked. The answer never falls. */
int64_t read_ahead_release(struct read_ahead *read_ahead, lsn_t lsn);

#endif
