/* A growing run of bytes. Start from {0}. */
#ifndef BASE_BUF_H
#define BASE_BUF_H

#include "base/error.h"

#include <stddef.h>

struct buf {
    char *data;
    size_t size;
    size_t capacity;
};

void buf_free(struct buf *buf);

/* Makes room for `extra` more bytes and returns where they go; the caller then raises `size`. */
char *buf_reserve(struct buf *buf, size_t extra);

void buf_add(struct buf *buf, const void *data, size_t size);
void buf_add_char(struct buf *buf, char c);
void buf_add_text(struct buf *buf, const char *text);
void buf_add_format(struct buf *buf, const char *format, ...) PRINTF_LIKE(2);

/* Adds `text` between two `quote`s, doubling those inside: an SQL name or string. */
void buf_add_quoted(struct buf *buf, const char *text, char quote);

/* Drops the first `size` bytes. */
void buf_consume(struct buf *buf, size_t size);

/* The contents with a NUL after them, valid until the next change. */
const char *buf_text(struct buf *buf);

/* The same, handed to the caller to free; `buf` is left empty. */
char *buf_take(struct buf *buf);

#endif
