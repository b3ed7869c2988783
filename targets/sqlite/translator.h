/* The parts of a PostgreSQL source's table, in SQLite's words. No I/O. */
#ifndef TARGETS_SQLITE_TRANSLATOR_H
#define TARGETS_SQLITE_TRANSLATOR_H

#include "base/buf.h"
#include "db/portable.h"

void sqlite_translate_column(struct buf *out, const struct portable_table *table,
                             const struct portable_column *column, struct portable_schema *schema);

/* Adds a value of the column, converted as a replicated one would be; false if it cannot be. */
bool sqlite_translate_constant(struct buf *out, const struct portable_column *column,
                               struct value value);

#endif
