/* Reads the frames that a queue holds now, beside its producer and its applier. A frame that is
 * dropped meanwhile was applied, and is passed over. */
#ifndef QUEUE_WALK_H
#define QUEUE_WALK_H

#include "queue/cursor.h"

/* Plain data: a copy walks on from the same place. */
struct queue_walk {
    struct queue *queue;
    struct queue_info info; /* Read again whenever frames turn out to have been dropped. */
    struct cursor cursor;
    int64_t end; /* Fixed, so that a busy producer cannot keep us here. */
    bool checks_order;
    int64_t put_time_us; /* Of the frame passed last. */
    bool was_barrier;    /* Likewise. */
};

/* From the oldest frame, with a cursor's checks. */
struct queue_walk queue_walk_over(struct queue *queue, const struct queue_info *info);
bool queue_walk_start(struct queue_walk *walk, struct queue *queue, struct error *err);

/* Goes on from where an earlier walk got to, unless the frame that it read last has gone or been
 * replaced. */
void queue_walk_resume(struct queue_walk *walk, const struct cursor *earlier);

/* Goes to a frame. What lies before it is unknown, so the order is no longer checked. */
void queue_walk_seek(struct queue_walk *walk, int64_t sequence);

bool queue_walk_has_more(const struct queue_walk *walk);

/* *frame is NULL at the end. */
bool queue_walk_next(struct queue_walk *walk, struct frame **frame, struct error *err);

/* frame_each_commit on the next frame, if there is one. A failure leaves the cursor before it. */
bool queue_walk_visit(struct queue_walk *walk,
                      void (*visit)(void *context, lsn_t lsn, int64_t time_us), void *context,
                      struct error *err);

#endif
