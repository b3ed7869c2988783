/* One queue as the router sees it: an encoder in front of an appender. Errors name the queue. */
#ifndef CAPTURE_QUEUE_ENCODER_H
#define CAPTURE_QUEUE_ENCODER_H

#include "capture/queue_appender.h"
#include "message/encode.h"

struct queue_encoder {
    char *name;
    struct encoder *encoder;
    struct queue_appender *appender;
    bool touched; /* The open transaction has a change for this queue. */
    bool sealed;  /* A frame has been handed on since the last queue_encoder_cut. */

    int64_t limit_bytes;
    int64_t bytes; /* An upper bound on the queue's size: only the applier makes it smaller. */
    bool said_full;
};

/* Claims the queue's writer. Takes `queue`, even when it fails. */
struct queue_encoder *queue_encoder_open(const char *name, struct queue *queue, size_t frame_limit,
                                         struct error *err);
void queue_encoder_free(struct queue_encoder *output);

/* Hands on what is committed, without waiting for it. False if an earlier append has failed. */
bool queue_encoder_cut(struct queue_encoder *output, struct error *err);

/* Waits until what was handed on is durable. */
bool queue_encoder_drain(struct queue_encoder *output, struct error *err);

/* Between transactions: makes `bytes` exact, and logs it if the queue has become full. */
bool queue_encoder_measure(struct queue_encoder *output, struct error *err);

#endif
