#include "input/debezium/backlog.h"

#include "base/mem.h"
#include "base/temporary_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LARGEST_CHUNK ((size_t)64 * 1024) /* Unless one entry is larger. */
#define CHUNKS_IN_LIMIT 16
#define CACHE_SLOTS 1024
#define PREFIX_SIZE sizeof(uint64_t) /* An entry follows its size, which counts this too. */

struct backlog_chunk {
    struct backlog_chunk *next;
    char *data; /* NULL while it is only in the file. */
    size_t size;
    size_t capacity;
    off_t file_at; /* -1 if it is not in the file. */
    size_t slot;   /* In the cache, if it has been read back. */
};

/* Half of the limit is for chunks that were never written out, and half for those read back. */
struct backlog {
    size_t half_limit;
    size_t chunk_size;
    size_t held;
    int fd;
    off_t file_size;
    size_t chunks_in_file;
    struct backlog_chunk *cache[CACHE_SLOTS]; /* A ring, in the order of reading. */
    size_t oldest;
    size_t newest;
    size_t cached;
    const struct backlog_chunk *peeked; /* By the last peek, so it must stay. */
};

struct backlog *backlog_new(size_t memory_limit)
{
    struct backlog *backlog = mem_zeroed(1, sizeof *backlog);
    size_t share = memory_limit / CHUNKS_IN_LIMIT;
    backlog->half_limit = memory_limit / 2;
    backlog->chunk_size = share < LARGEST_CHUNK ? share : LARGEST_CHUNK;
    backlog->fd = -1;
    return backlog;
}

void backlog_free(struct backlog *backlog)
{
    if (backlog->fd >= 0) {
        close(backlog->fd);
    }
    free(backlog);
}

static void unload(struct backlog *backlog, struct backlog_chunk *chunk)
{
    if (chunk->file_at < 0) {
        backlog->held -= chunk->capacity;
    } else if (chunk->data) {
        backlog->cache[chunk->slot] = NULL;
        backlog->cached -= chunk->size;
    }
    free(chunk->data);
    chunk->data = NULL;
}

static void drop_first(struct backlog *backlog, struct backlog_queue *queue)
{
    struct backlog_chunk *chunk = queue->first;
    unload(backlog, chunk);
    if (chunk->file_at >= 0) {
        /* Where the file system cannot do this, the space is used again once all are dropped. */
        (void)fallocate(backlog->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, chunk->file_at,
                        (off_t)chunk->size);
        backlog->file_size = --backlog->chunks_in_file > 0 ? backlog->file_size : 0;
    }
    backlog->peeked = backlog->peeked == chunk ? NULL : backlog->peeked;
    queue->size -= chunk->size;
    queue->first = chunk->next;
    free(chunk);
}

void backlog_queue_free(struct backlog *backlog, struct backlog_queue *queue)
{
    while (queue->first) {
        drop_first(backlog, queue);
    }
    *queue = (struct backlog_queue){0};
}

static bool write_out(struct backlog *backlog, struct backlog_chunk *chunk, struct error *err)
{
    if (backlog->fd < 0 && (backlog->fd = temporary_file_open(err)) < 0) {
        return false;
    }
    if (!temporary_file_write(backlog->fd, chunk->data, chunk->size, backlog->file_size, err)) {
        return false;
    }
    unload(backlog, chunk);
    chunk->file_at = backlog->file_size;
    backlog->file_size += (off_t)chunk->size;
    backlog->chunks_in_file++;
    return true;
}

void *backlog_add(struct backlog *backlog, struct backlog_queue *queue, size_t size,
                  struct error *err)
{
    uint64_t whole = (size + 2 * PREFIX_SIZE - 1) / PREFIX_SIZE * PREFIX_SIZE;
    struct backlog_chunk *chunk = queue->last;
    if (!chunk || chunk->size + whole > backlog->chunk_size) {
        if (chunk && backlog->held > backlog->half_limit && !write_out(backlog, chunk, err)) {
            return NULL;
        }
        chunk = mem_zeroed(1, sizeof *chunk);
        chunk->file_at = -1;
        *(queue->last ? &queue->last->next : &queue->first) = chunk;
        queue->last = chunk;
    }
    if (chunk->size + whole > chunk->capacity) {
        size_t doubled = 2 * (chunk->size + whole);
        size_t capacity = doubled < backlog->chunk_size ? doubled : backlog->chunk_size;
        capacity = capacity > whole ? capacity : whole;
        chunk->data = mem_resize(chunk->data, capacity);
        backlog->held += capacity - chunk->capacity;
        chunk->capacity = capacity;
    }
    char *at = chunk->data + chunk->size;
    memset(at + whole - PREFIX_SIZE, 0, PREFIX_SIZE);
    memcpy(at, &whole, PREFIX_SIZE);
    chunk->size += whole;
    queue->size += whole;
    return at + PREFIX_SIZE;
}

static void remember(struct backlog *backlog, struct backlog_chunk *chunk)
{
    chunk->slot = backlog->newest++ % CACHE_SLOTS;
    backlog->cache[chunk->slot] = chunk;
}

static bool read_back(struct backlog *backlog, struct backlog_chunk *chunk, struct error *err)
{
    for (size_t left = backlog->newest - backlog->oldest;
         left > 0 && (backlog->cached > backlog->half_limit ||
                      backlog->newest - backlog->oldest == CACHE_SLOTS);
         left--) {
        struct backlog_chunk *old = backlog->cache[backlog->oldest++ % CACHE_SLOTS];
        if (old && old == backlog->peeked) {
            remember(backlog, old);
        } else if (old) {
            unload(backlog, old);
        }
    }
    chunk->data = mem_alloc(chunk->size);
    backlog->cached += chunk->size;
    remember(backlog, chunk);
    return temporary_file_read(backlog->fd, chunk->data, chunk->size, chunk->file_at, err);
}

bool backlog_peek(struct backlog *backlog, const struct backlog_queue *queue,
                  struct backlog_cursor *cursor, const void **entry, struct error *err)
{
    *entry = NULL;
    if (!cursor->chunk) {
        cursor->chunk = queue->first;
    }
    if (cursor->chunk && cursor->at == cursor->chunk->size && cursor->chunk->next) {
        *cursor = (struct backlog_cursor){cursor->chunk->next, 0};
    }
    struct backlog_chunk *chunk = cursor->chunk;
    if (!chunk || cursor->at == chunk->size) {
        return true;
    }
    if (!chunk->data && !read_back(backlog, chunk, err)) {
        return false;
    }
    backlog->peeked = chunk;
    *entry = chunk->data + cursor->at + PREFIX_SIZE;
    return true;
}

void backlog_step(struct backlog_cursor *cursor)
{
    uint64_t whole;
    memcpy(&whole, cursor->chunk->data + cursor->at, PREFIX_SIZE);
    cursor->at += whole;
}

void backlog_drop(struct backlog *backlog, struct backlog_queue *queue,
                  struct backlog_cursor cursor)
{
    while (cursor.chunk && queue->first != cursor.chunk) {
        drop_first(backlog, queue);
    }
    queue->head = cursor;
}
