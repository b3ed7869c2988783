/* The transactions that the scheduler has in view, from the oldest that is not applied, numbered
 * from 1 in source order. */
#ifndef APPLIER_SCHEDULE_WINDOW_H
#define APPLIER_SCHEDULE_WINDOW_H

#include "applier/common/batch.h"

#define WAITS_MAX 6

enum entry_state {
    ENTRY_WAITING,
    ENTRY_PICKED, /* For the batch that is being made. */
    ENTRY_RUNNING,
    ENTRY_DONE,
};

struct entry {
    struct work work;
    struct stamps stamps; /* `taken_us` is 0 until it is first dispatched. */

    /* It goes after these, in the same batch or a later one: every ordinal up to `after_all`, and
     * those that lie `waits` before its own. */
    uint64_t after_all;
    uint32_t waits[WAITS_MAX];
    uint64_t tables; /* A bit for each table's number modulo 64. */
    int64_t retry_us;
    uint32_t retry_size; /* The most transactions in a batch that it begins, once it has failed. */
    uint32_t key_count;
    uint8_t wait_count;
    uint8_t failures;
    uint8_t state;
};

/* head <= placed <= tail. Those from `placed` on have not been told what they wait for. */
struct window {
    struct entry *ring;
    size_t size; /* A power of two. */
    uint64_t head;
    uint64_t placed;
    uint64_t tail;
    size_t key_count; /* Of the placed entries. */
};

void window_init(struct window *window);
void window_free(struct window *window);
void window_push(struct window *window, const struct work *work);

/* Moves the head past what is done. */
void window_retire(struct window *window);

static inline struct entry *window_at(const struct window *window, uint64_t ordinal)
{
    return &window->ring[ordinal & (window->size - 1)];
}

/* The ordinal, or the head if that has passed it. */
static inline uint64_t window_from(const struct window *window, uint64_t ordinal)
{
    return ordinal > window->head ? ordinal : window->head;
}

/* Whether it is a further queue's part of the source transaction before it. */
static inline bool window_continues(const struct window *window, uint64_t ordinal)
{
    return ordinal > window->head && ordinal < window->tail &&
           window_at(window, ordinal)->work.lsn == window_at(window, ordinal - 1)->work.lsn;
}

static inline bool window_is_done(const struct window *window, uint64_t ordinal)
{
    return ordinal < window->head || window_at(window, ordinal)->state == ENTRY_DONE;
}

#endif
