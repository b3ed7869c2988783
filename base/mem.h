/* Allocation that cannot fail. Out of memory ends the process, which every stored format survives
 * as it does any other crash. Release with free(). */
#ifndef BASE_MEM_H
#define BASE_MEM_H

#include "base/error.h"

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MEBIBYTE ((size_t)1 << 20)

void *mem_alloc(size_t size) __attribute__((returns_nonnull));
void *mem_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *mem_resize(void *memory, size_t size) __attribute__((returns_nonnull));

/* Returns `items` with room for at least `needed`, doubling *capacity. New room is not zeroed. */
void *mem_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
    __attribute__((returns_nonnull));

/* NULL stays NULL. */
char *mem_strdup(const char *text);
char *mem_format(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

#endif
