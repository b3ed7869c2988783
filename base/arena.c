#include "base/arena.h"

#include "base/mem.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_SIZE = 32 * 1024,
    LARGE_SIZE = BLOCK_SIZE / 4,
};

struct arena_block {
    struct arena_block *next;
    size_t size;
    size_t used;
    alignas(max_align_t) char data[];
};

static struct arena_block *insert_block(struct arena_block **link, size_t size)
{
    size_t total = 0;
    if (__builtin_add_overflow(sizeof(struct arena_block), size, &total)) {
        total = SIZE_MAX; /* Fails as any other size that cannot be had. */
    }
    struct arena_block *block = mem_alloc(total);
    *block = (struct arena_block){.next = *link, .size = size};
    *link = block;
    return block;
}

static void *take(struct arena *arena, size_t size, size_t alignment)
{
    struct arena_block *block = arena->blocks;
    size_t start = block != NULL ? (block->used + alignment - 1) & ~(alignment - 1) : 0;
    if (block == NULL || start > block->size || size > block->size - start) {
        start = 0;
        if (size <= LARGE_SIZE) {
            block = insert_block(&arena->blocks, BLOCK_SIZE);
        } else {
            /* It goes second, so that the room left in the first block is still used. */
            block = insert_block(block != NULL ? &block->next : &arena->blocks, size);
        }
    }
    block->used = start + size;
    return block->data + start;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t total = 0;
    if (__builtin_mul_overflow(count, size, &total)) {
        total = PTRDIFF_MAX;
    }
    return memset(take(arena, total, alignof(max_align_t)), 0, total);
}

char *arena_copy(struct arena *arena, const void *data, size_t size)
{
    char *copy = take(arena, size + 1, 1);
    if (size > 0) {
        memcpy(copy, data, size);
    }
    copy[size] = '\0';
    return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return text != NULL ? arena_copy(arena, text, strlen(text)) : NULL;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    size_t size = length > 0 ? (size_t)length + 1 : 1;
    char *text = arena_alloc(arena, size, 1);
    va_start(args, format);
    (void)vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

void arena_reset(struct arena *arena)
{
    struct arena_block *block = arena->blocks;
    arena->blocks = NULL;
    while (block != NULL) {
        struct arena_block *next = block->next;
        if (arena->blocks == NULL && block->size == BLOCK_SIZE) {
            *block = (struct arena_block){.size = BLOCK_SIZE};
            arena->blocks = block;
        } else {
            free(block);
        }
        block = next;
    }
}

void arena_free(struct arena *arena)
{
    arena_reset(arena);
    free(arena->blocks);
    arena->blocks = NULL;
}
