#include "base/map.h"

#include "base/mem.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* Open addressing. The capacity is a power of two, and at least half of it is free. */
struct map_slot {
    uint64_t hash;
    void *key; /* NULL in a free slot. */
    size_t key_size;
    void *value;
};

/* The slot that holds the key, or the free one where it belongs. */
static struct map_slot *find(const struct map *map, uint64_t hash, const void *key, size_t key_size)
{
    for (size_t at = (size_t)hash;; at++) {
        struct map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (slot->key == NULL || (slot->hash == hash && slot->key_size == key_size &&
                                  (key_size == 0 || memcmp(slot->key, key, key_size) == 0))) {
            return slot;
        }
    }
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity > 0 ? old.capacity * 2 : 16;
    map->slots = mem_zeroed(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        const struct map_slot *slot = &old.slots[i];
        if (slot->key != NULL) {
            *find(map, slot->hash, slot->key, slot->key_size) = *slot;
        }
    }
    free(old.slots);
}

void *map_get(const struct map *map, const void *key, size_t key_size)
{
    return map->count > 0 ? find(map, XXH3_64bits(key, key_size), key, key_size)->value : NULL;
}

void *map_put(struct map *map, const void *key, size_t key_size, void *value)
{
    if (map->count >= map->capacity / 2) {
        grow(map);
    }
    uint64_t hash = XXH3_64bits(key, key_size);
    struct map_slot *slot = find(map, hash, key, key_size);
    if (slot->key == NULL) {
        void *copy = mem_alloc(key_size);
        if (key_size > 0) {
            memcpy(copy, key, key_size);
        }
        *slot = (struct map_slot){.hash = hash, .key = copy, .key_size = key_size};
        map->count++;
    }
    void *replaced = slot->value;
    slot->value = value;
    return replaced;
}

void map_free(struct map *map, void (*free_value)(void *value))
{
    for (size_t i = 0; i < map->capacity; i++) {
        struct map_slot *slot = &map->slots[i];
        if (slot->key != NULL && free_value != NULL) {
            free_value(slot->value);
        }
        free(slot->key);
    }
    free(map->slots);
    *map = (struct map){0};
}
