/* One queue as the router sees it: an encoder in front of a feed. Errors name the queue. */
#ifndef CAPTURE_LANE_H
#define CAPTURE_LANE_H

#include "capture/feed.h"
#include "message/encode.h"

struct lane {
    char *name;
    struct encoder *encoder;
    struct feed *feed;
    bool touched; /* The open transaction has a change for this queue. */
    bool sealed;  /* A frame has been handed on since the last lane_cut. */

    int64_t limit_bytes;
    int64_t bytes; /* An upper bound on the queue's size: only the applier makes it smaller. */
    bool said_full;
};

/* Claims the queue's writer. Takes `queue`, even when it fails. */
struct lane *lane_open(const char *name, struct queue *queue, size_t frame_limit,
                       struct error *err);
void lane_free(struct lane *lane);

/* Hands on what is committed, without waiting for it. False if an earlier append has failed. */
bool lane_cut(struct lane *lane, struct error *err);

/* Waits until what was handed on is durable. */
bool lane_drain(struct lane *lane, struct error *err);

/* Between transactions: makes `bytes` exact, and logs it if the queue has become full. */
bool lane_measure(struct lane *lane, struct error *err);

#endif
