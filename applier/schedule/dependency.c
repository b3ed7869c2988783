#include "applier/schedule/dependency.h"

#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_SLOTS 1024

/* The last transaction to touch a key. Both halves are cut to 32 bits, which can invent a wait but
 * never lose one: the window is far shorter than 2^32. */
struct slot {
    uint32_t key; /* 0 if the slot is free. */
    uint32_t ordinal;
};

struct table_use {
    uint64_t last_whole;
    uint64_t last_keyed;
};

struct dependencies {
    uint64_t last_alone;
    struct table_use *tables;
    size_t table_capacity;

    /* Open addressing. Slots of applied transactions stay until the table is rebuilt. */
    struct slot *slots;
    size_t slot_count;
    size_t used;
};

struct dependencies *dependencies_new(void)
{
    return mem_zeroed(1, sizeof(struct dependencies));
}

void dependencies_free(struct dependencies *dependencies)
{
    if (dependencies != NULL) {
        free(dependencies->tables);
        free(dependencies->slots);
        free(dependencies);
    }
}

/* The slot's transaction if it is still in the window, else 0. */
static uint64_t ordinal_of(struct slot slot, const struct window *window)
{
    uint64_t ordinal = window->head + (uint32_t)(slot.ordinal - (uint32_t)window->head);
    return slot.key != 0 && ordinal < window->placed ? ordinal : 0;
}

static struct slot *find_slot(const struct dependencies *dependencies, uint32_t key)
{
    size_t mask = dependencies->slot_count - 1;
    size_t at = key & mask;
    while (dependencies->slots[at].key != 0 && dependencies->slots[at].key != key) {
        at = (at + 1) & mask;
    }
    return &dependencies->slots[at];
}

static void make_room(struct dependencies *dependencies, const struct window *window, size_t extra)
{
    if (4 * (dependencies->used + extra) <= 3 * dependencies->slot_count) {
        return;
    }
    struct slot *old = dependencies->slots;
    size_t old_count = dependencies->slot_count;
    dependencies->slot_count = FIRST_SLOTS;
    while (dependencies->slot_count < 3 * (window->key_count + extra)) {
        dependencies->slot_count *= 2;
    }
    dependencies->slots = mem_zeroed(dependencies->slot_count, sizeof *old);
    dependencies->used = 0;
    for (size_t i = 0; i < old_count; i++) {
        if (ordinal_of(old[i], window) != 0) {
            *find_slot(dependencies, old[i].key) = old[i];
            dependencies->used++;
        }
    }
    free(old);
}

static void wait_for_all(struct entry *entry, uint64_t ordinal)
{
    entry->after_all = ordinal > entry->after_all ? ordinal : entry->after_all;
}

static void wait_for(struct window *window, uint64_t ordinal)
{
    struct entry *entry = window_at(window, window->placed);
    if (ordinal <= entry->after_all || window_is_done(window, ordinal)) {
        return;
    }
    uint32_t distance = (uint32_t)(window->placed - ordinal);
    uint32_t *farthest = &distance;
    for (size_t i = 0; i < entry->wait_count; i++) {
        if (entry->waits[i] == distance) {
            return;
        }
        farthest = entry->waits[i] > *farthest ? &entry->waits[i] : farthest;
    }
    if (entry->wait_count < WAITS_MAX) {
        entry->waits[entry->wait_count++] = distance;
        return;
    }
    /* Out of room: the oldest wait is widened to everything before it, which costs least. */
    wait_for_all(entry, window->placed - *farthest);
    *farthest = distance;
}

static void place_table(struct dependencies *dependencies, struct window *window,
                        const struct touch *touch)
{
    size_t had = dependencies->table_capacity;
    if (touch->table >= had) {
        dependencies->tables = mem_grow(dependencies->tables, &dependencies->table_capacity,
                                        touch->table + 1, sizeof(struct table_use));
        memset(dependencies->tables + had, 0,
               (dependencies->table_capacity - had) * sizeof(struct table_use));
    }
    struct table_use *use = &dependencies->tables[touch->table];
    struct entry *entry = window_at(window, window->placed);
    entry->tables |= UINT64_C(1) << (touch->table % 64);
    wait_for(window, use->last_whole);
    if (touch->whole && use->last_keyed > use->last_whole) {
        /* Those that touched it by key are not listed, and need not have waited for each other. */
        wait_for_all(entry, use->last_keyed);
    }
    *(touch->whole ? &use->last_whole : &use->last_keyed) = window->placed;
}

void dependencies_place(struct dependencies *dependencies, struct window *window,
                        const struct write_set *writes)
{
    struct entry *entry = window_at(window, window->placed);
    entry->after_all = dependencies->last_alone;
    if (writes->alone) {
        entry->after_all = window->placed - 1;
        dependencies->last_alone = window->placed;
    }
    for (size_t i = 0; i < writes->table_count; i++) {
        place_table(dependencies, window, &writes->tables[i]);
    }
    make_room(dependencies, window, writes->key_count);
    for (size_t i = 0; i < writes->key_count; i++) {
        uint32_t key = (uint32_t)writes->keys[i] != 0 ? (uint32_t)writes->keys[i] : 1;
        struct slot *slot = find_slot(dependencies, key);
        wait_for(window, ordinal_of(*slot, window));
        dependencies->used += slot->key == 0;
        *slot = (struct slot){key, (uint32_t)window->placed};
    }
    entry->key_count = (uint32_t)writes->key_count;
    window->key_count += writes->key_count;
    window->placed++;
}

void dependencies_fence(struct dependencies *dependencies, const struct window *window)
{
    dependencies->last_alone = window->placed - 1;
}

void dependencies_release(struct window *window, uint64_t first, uint64_t end, int64_t now_us)
{
    for (uint64_t i = window_from(window, first); i < end; i++) {
        struct entry *entry = window_at(window, i);
        if (entry->state != ENTRY_WAITING) {
            continue;
        }
        uint8_t kept = 0;
        for (size_t w = 0; w < entry->wait_count; w++) {
            if (!window_is_done(window, i - entry->waits[w])) {
                entry->waits[kept++] = entry->waits[w];
            }
        }
        if ((kept < entry->wait_count || entry->after_all >= first) &&
            entry->stamps.taken_us == 0) {
            entry->stamps.ready_us = now_us;
        }
        entry->wait_count = kept;
    }
}
