/* Turns a source's value into the text that a PostgreSQL column reads, and refuses what the server
 * would round or cut without a word. docs/reference/targets/postgresql.md gives the rules. No I/O.
 */
#ifndef TARGETS_POSTGRES_CONVERT_H
#define TARGETS_POSTGRES_CONVERT_H

#include "base/buf.h"
#include "message/value.h"
#include "targets/postgres/layout.h"

/* Appends the text, which holds no NUL and is not escaped for SQL or COPY. `value` is neither
 * absent nor null; `source_type` is its source column's. An error names the column. */
bool pg_convert(const struct pg_column *column, const char *source_type, const struct value *value,
                struct buf *out, struct error *err);

#endif
