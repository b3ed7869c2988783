#include "base/mem.h"

#include "base/log.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static _Noreturn void out_of_memory(void)
{
    log_last_words("out of memory", NULL);
    _exit(1);
}

static void *checked(void *memory)
{
    if (memory == NULL) {
        out_of_memory();
    }
    return memory;
}

void *mem_alloc(size_t size)
{
    return checked(malloc(size > 0 ? size : 1));
}

void *mem_zeroed(size_t count, size_t size)
{
    return checked(count > 0 && size > 0 ? calloc(count, size) : calloc(1, 1));
}

void *mem_resize(void *memory, size_t size)
{
    return checked(realloc(memory, size > 0 ? size : 1));
}

void *mem_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (items != NULL && needed <= *capacity) {
        return items;
    }
    if (needed > SIZE_MAX / 2 / item_size) {
        out_of_memory();
    }
    size_t grown = *capacity > 0 ? *capacity : 8;
    while (grown < needed) {
        grown *= 2;
    }
    *capacity = grown;
    return mem_resize(items, grown * item_size);
}

char *mem_strdup(const char *text)
{
    return text != NULL ? checked(strdup(text)) : NULL;
}

char *mem_format(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    return checked(size >= 0 ? text : NULL);
}
