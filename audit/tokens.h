/* SQL text as tokens, for comparing two spellings of a definition. Any text is accepted. No I/O. */
#ifndef AUDIT_TOKENS_H
#define AUDIT_TOKENS_H

#include "base/buf.h"

struct token {
    const char *text; /* Not terminated. A string or a name keeps its quotes. */
    size_t size;
};

/* Skips spaces and comments, and moves *at past the token. Its size is 0 at the end. */
struct token token_next(const char **at);

/* Ignores ASCII case. */
bool token_is(struct token token, const char *text);

/* Adds SQLite's SQL from `text` up to `end`, or with NULL all of it, in one spelling: names in
 * lower case and without quotes, no comments, and single spaces. */
void tokens_add_plain(struct buf *out, const char *text, const char *end);

/* Whether two queries that PostgreSQL has printed are the same. Either may qualify a column or
 * label a result where the other does not, as versions differ in that. */
bool tokens_same_query(const char *a, const char *b);

#endif
