/* Places in a topic at which reading can begin: a thin sample of the anchors seen. No I/O. */
#ifndef QUEUE_KAFKA_ANCHORS_H
#define QUEUE_KAFKA_ANCHORS_H

#include "queue/kafka/record.h"

struct kafka_anchor {
    int64_t offset;
    int64_t sequence; /* Of the first frame that lies wholly from there on. */
    int64_t bytes;
};

/* In order. The newest that was seen is always among them. Start from {0}. */
struct kafka_anchors {
    struct kafka_anchor *items;
    size_t count;
    size_t capacity;
};

struct kafka_anchor kafka_anchor_of(const struct kafka_state *state, int64_t offset);

void kafka_anchors_free(struct kafka_anchors *anchors);
void kafka_anchors_add(struct kafka_anchors *anchors, struct kafka_anchor anchor);
void kafka_anchors_forget_below(struct kafka_anchors *anchors, int64_t offset);

/* How many lie early enough to read this frame from. */
size_t kafka_anchors_before(const struct kafka_anchors *anchors, int64_t sequence);

#endif
