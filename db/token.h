/* SQL text as tokens, by SQLite's rules. Any text is accepted. */
#ifndef DB_TOKEN_H
#define DB_TOKEN_H

#include "base/buf.h"

#include <stdbool.h>
#include <stddef.h>

struct token {
    const char *text; /* Not terminated. A string or a name keeps its quotes. */
    size_t size;
};

/* Skips spaces and comments, and moves *at past the token. Its size is 0 at the end. */
struct token token_next(const char **at);

/* Ignores ASCII case. */
bool token_is(struct token token, const char *text);

/* Adds a name without its quotes or brackets, if it has any. */
void token_add_name(struct buf *out, struct token token);

/* What follows one space or comment; `at` if neither is there. */
const char *token_skip_blank(const char *at);

/* What follows a word, a quoted text or another character. Brackets do not count as quotes. */
const char *token_skip(const char *at);

#endif
