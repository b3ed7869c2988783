/* Small jobs on text that several layers share. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/buf.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Equal strings, or both NULL. */
bool text_equal(const char *a, const char *b);

bool text_is_among(const char *text, const char *const *texts, size_t count);

bool text_starts_with(const char *text, const char *prefix);

/* A whole decimal integer with an optional minus sign, and nothing else. False on overflow. */
bool text_to_int64(const char *text, size_t size, int64_t *number);

struct real_text {
    char text[40];
};

/* The fewest digits that read back as `real`; or NaN, Infinity or -Infinity. */
struct real_text text_from_real(double real);

/* Strict UTF-8: no overlong form, surrogate or code point past U+10FFFF. */
bool text_is_utf8(const char *text, size_t size);

/* Adds `text` so that it is safe on a terminal and stays on one line: control characters and bytes
 * that are not UTF-8 become \n, \r, \t or \xNN. */
void text_add_printable(struct buf *out, const char *text);

/* Adds `text` so that a POSIX shell reads it as one word, and expands nothing in it. */
void text_add_shell_word(struct buf *out, const char *text);

/* Adds `text` as a JSON string on one line, in which no control could act on a terminal. A byte
 * that is not UTF-8 becomes U+FFFD. */
void text_add_json(struct buf *out, const char *text);
void text_add_json_sized(struct buf *out, const char *text, size_t size);

#endif
