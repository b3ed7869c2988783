/* Passes a topic's records in order, keeping the state that they add up to. A walk that gets
 * further than the head takes the head along. */
#ifndef QUEUE_KAFKA_WALK_H
#define QUEUE_KAFKA_WALK_H

#include "queue/kafka/store.h"

struct kafka_step {
    bool moved;        /* False if the record has not come yet. */
    const char *frame; /* The bytes of a frame that it completed, until the next step; or NULL. */
    size_t frame_size;
};

/* The walk that has gone unused for longest. */
struct kafka_walk *kafka_walk_spare(struct kafka_queue *store);

/* Puts the walk at the first anchor from `from` up to but not including `limit`. If there is none,
 * its place is unknown. */
bool kafka_walk_seek(struct kafka_queue *store, struct kafka_walk *walk, int64_t from,
                     int64_t limit, struct error *err);

/* Puts it at the head. */
void kafka_walk_from_head(const struct kafka_queue *store, struct kafka_walk *walk);

/* Passes one record. With `follow`, it is taken from the tail if it has come. */
bool kafka_walk_step(struct kafka_queue *store, struct kafka_walk *walk, bool follow,
                     struct kafka_step *step, struct error *err);

#endif
