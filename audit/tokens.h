/* Compares two spellings of a definition. Any text is accepted. No I/O. */
#ifndef AUDIT_TOKENS_H
#define AUDIT_TOKENS_H

#include "base/buf.h"
#include "db/token.h"

/* Adds SQLite's SQL from `text` up to `end`, or with NULL all of it, in one spelling: names in
 * lower case and without quotes, no comments, and single spaces. */
void tokens_add_plain(struct buf *out, const char *text, const char *end);

/* Whether two queries that PostgreSQL has printed are the same. Either may qualify a column or
 * label a result where the other does not, as versions differ in that. */
bool tokens_same_query(const char *a, const char *b);

#endif
