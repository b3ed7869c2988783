/* A hash table from byte strings, which it copies, to pointers. Start from {0}. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include <stddef.h>

struct map {
    struct map_slot *slots;
    size_t capacity;
    size_t count;
};

/* NULL if absent. */
void *map_get(const struct map *map, const void *key, size_t key_size);

/* `value` is not NULL. Returns the value that it replaces, or NULL. */
void *map_put(struct map *map, const void *key, size_t key_size, void *value);

/* Empties the map, passing each value to `free_value` unless that is NULL. */
void map_free(struct map *map, void (*free_value)(void *value));

#endif
