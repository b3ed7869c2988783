/* A queue at the far end of a channel. Only queue_claim_writer, queue_append, queue_info and
 * queue_free may be called on it.
 *
 * An append returns once `serve` has stored the frames durably. Through a break it sends the same
 * frames again until they are taken or refused, or a stop is requested (base/stop.h); `serve` skips
 * those that it has. */
#ifndef CHANNEL_WRITER_H
#define CHANNEL_WRITER_H

#include "channel/client.h"
#include "queue/queue.h"

/* The name is copied. The rest outlives the queue. */
struct channel_writer_options {
    struct client *client;
    const char *name;
    /* A new reference to what proves the producer's lease; NULL once that is lost. */
    json_t *(*ticket)(void *context, struct error *err);
    void *context;
};

struct queue *channel_writer_new(const struct channel_writer_options *options);

#endif
