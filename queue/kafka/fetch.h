/* Gets a topic's records, in two ways that each need a client: a broker answers one connection's
 * requests in order, so a request that waits for new records would hold up any other. */
#ifndef QUEUE_KAFKA_FETCH_H
#define QUEUE_KAFKA_FETCH_H

#include "queue/kafka/client.h"

/* The records of one answer. Start from {0}. */
struct kafka_window {
    rd_kafka_message_t **messages;
    size_t count;
    size_t capacity;
};

void kafka_window_free(struct kafka_window *window);

/* NULL unless the window has it. */
const rd_kafka_message_t *kafka_window_at(const struct kafka_window *window, int64_t offset);

/* Opens a client for kafka_fetch. It is idle between calls, so it serves other requests too. */
bool kafka_fetch_open(struct kafka_client *client, const struct kafka_address *address,
                      struct error *err);

/* Fills the window from the record at `offset`, which is known to have been written. If that is
 * gone or damaged, it is ERROR_INCONSISTENT. */
bool kafka_fetch(struct kafka_client *client, int64_t offset, struct kafka_window *window,
                 struct error *err);

/* Follows the end of the topic in the background. */
struct kafka_tail;

struct kafka_tail *kafka_tail_open(const struct kafka_address *address, int64_t offset,
                                   struct error *err);
void kafka_tail_close(struct kafka_tail *tail);

/* Readable when records have come, until kafka_tail_clear. */
int kafka_tail_fd(const struct kafka_tail *tail);
void kafka_tail_clear(struct kafka_tail *tail);

/* Like kafka_fetch, but never waits: the window is empty if that record has not come yet. */
bool kafka_tail_take(struct kafka_tail *tail, int64_t offset, struct kafka_window *window,
                     struct error *err);

#endif
