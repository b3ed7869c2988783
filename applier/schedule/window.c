#include "applier/schedule/window.h"

#include "base/mem.h"

#include <stdlib.h>

#define FIRST_SIZE 256

void window_init(struct window *window)
{
    *window = (struct window){
        .ring = mem_zeroed(FIRST_SIZE, sizeof(struct entry)),
        .size = FIRST_SIZE,
        .head = 1,
        .placed = 1,
        .tail = 1,
    };
}

void window_free(struct window *window)
{
    free(window->ring);
}

/* In place: an entry either stays or moves into the new half. */
static void grow(struct window *window)
{
    size_t old_size = window->size;
    window->size *= 2;
    window->ring = mem_resize(window->ring, window->size * sizeof(struct entry));
    for (uint64_t i = window->head; i < window->tail; i++) {
        if ((i & old_size) != 0) {
            *window_at(window, i) = window->ring[i & (old_size - 1)];
        }
    }
}

void window_push(struct window *window, const struct work *work)
{
    if (window->tail - window->head == window->size) {
        grow(window);
    }
    *window_at(window, window->tail++) = (struct entry){.work = *work};
}

void window_retire(struct window *window)
{
    while (window->head < window->tail && window_is_done(window, window->head)) {
        window->key_count -= window_at(window, window->head++)->key_count;
    }
    window->placed = window_from(window, window->placed);
}
