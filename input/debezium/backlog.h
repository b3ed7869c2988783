/* Queues of entries that share one limit on memory, and one temporary file for the rest. */
#ifndef INPUT_DEBEZIUM_BACKLOG_H
#define INPUT_DEBEZIUM_BACKLOG_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct backlog;

/* Start from {0}. */
struct backlog_cursor {
    struct backlog_chunk *chunk; /* NULL before the first chunk of a queue. */
    size_t at;
};

/* Start from {0}. */
struct backlog_queue {
    struct backlog_cursor head;
    struct backlog_chunk *first;
    struct backlog_chunk *last;
    size_t size; /* Of all its chunks. */
};

struct backlog *backlog_new(size_t memory_limit);

/* After its queues. */
void backlog_free(struct backlog *backlog);
void backlog_queue_free(struct backlog *backlog, struct backlog_queue *queue);

/* Room for a new last entry, aligned for a 64-bit integer. Fill it in before the next call. */
void *backlog_add(struct backlog *backlog, struct backlog_queue *queue, size_t size,
                  struct error *err);

/* Sets *entry to the one at the cursor, or to NULL at the end of the queue. It is valid until the
 * second peek from now, or the next add or drop. */
bool backlog_peek(struct backlog *backlog, const struct backlog_queue *queue,
                  struct backlog_cursor *cursor, const void **entry, struct error *err);

/* Moves past the entry that was just peeked at. */
void backlog_step(struct backlog_cursor *cursor);

/* Drops the entries before the cursor, which becomes the head. Earlier cursors become invalid. */
void backlog_drop(struct backlog *backlog, struct backlog_queue *queue,
                  struct backlog_cursor cursor);

#endif
