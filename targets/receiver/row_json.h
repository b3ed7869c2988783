/* A change to rows as a receiver gets it. JSON does not carry a column's type, so numbers, booleans
 * and bytes that came as PostgreSQL's text are written as what they are. What only matters between
 * SQLite files is left out. */
#ifndef TARGETS_RECEIVER_ROW_JSON_H
#define TARGETS_RECEIVER_ROW_JSON_H

#include "base/buf.h"
#include "message/change.h"

/* What is worked out once for a table. It lives in `arena`. */
struct row_json;

struct row_json *row_json_new(const struct table *table, struct arena *arena);

/* Refuses a value that came with no schema and may not mean what it says. */
bool row_json_check(const struct row_json *json, const struct change *change, struct error *err);

/* Replaces the contents of `out`, which stays empty for a change that is to no row. */
void row_json_write(const struct row_json *json, const struct change *change, struct buf *out);

#endif
