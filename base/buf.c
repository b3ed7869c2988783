#include "base/buf.h"

#include "base/mem.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

char *buf_reserve(struct buf *buf, size_t extra)
{
    if (buf->data == NULL || extra > buf->capacity - buf->size) {
        buf->data = mem_grow(buf->data, &buf->capacity, buf->size + extra, 1);
    }
    return buf->data + buf->size;
}

void buf_add(struct buf *buf, const void *data, size_t size)
{
    if (size > 0) {
        memcpy(buf_reserve(buf, size), data, size);
        buf->size += size;
    }
}

void buf_add_char(struct buf *buf, char c)
{
    *buf_reserve(buf, 1) = c;
    buf->size++;
}

void buf_add_text(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_add_format(struct buf *buf, const char *format, ...)
{
    size_t room = 64;
    for (;;) {
        va_list args;
        va_start(args, format);
        int result = vsnprintf(buf_reserve(buf, room), room, format, args);
        va_end(args);
        size_t size = result > 0 ? (size_t)result : 0;
        if (size < room) {
            buf->size += size;
            return;
        }
        room = size + 1;
    }
}

void buf_add_quoted(struct buf *buf, const char *text, char quote)
{
    buf_add_char(buf, quote);
    for (; *text != '\0'; text++) {
        if (*text == quote) {
            buf_add_char(buf, quote);
        }
        buf_add_char(buf, *text);
    }
    buf_add_char(buf, quote);
}

void buf_consume(struct buf *buf, size_t size)
{
    if (size >= buf->size) {
        buf->size = 0;
    } else if (size > 0) {
        buf->size -= size;
        memmove(buf->data, buf->data + size, buf->size);
    }
}

const char *buf_text(struct buf *buf)
{
    *buf_reserve(buf, 1) = '\0';
    return buf->data;
}

char *buf_take(struct buf *buf)
{
    buf_text(buf);
    char *text = buf->data;
    *buf = (struct buf){0};
    return text;
}
