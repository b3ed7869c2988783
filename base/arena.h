/* Memory that is given up all at once. Start from {0}. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include "base/error.h"

#include <stddef.h>

struct arena {
    struct arena_block *blocks;
};

/* Zeroed, and aligned for any type. */
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));

/* A copy with a NUL after it. */
char *arena_copy(struct arena *arena, const void *data, size_t size);

/* NULL stays NULL. */
char *arena_strdup(struct arena *arena, const char *text);
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);

/* Frees everything allocated, but keeps one ordinary block for the next round. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);

#endif
