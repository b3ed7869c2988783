/* The parts of a SQLite source's table, in PostgreSQL's words. No I/O. */
#ifndef TARGETS_POSTGRES_TRANSLATOR_H
#define TARGETS_POSTGRES_TRANSLATOR_H

#include "base/buf.h"
#include "db/portable.h"

/* ERROR_INPUT if it is too long. */
bool pg_translate_name(struct buf *out, const char *name, struct error *err);

/* Adds " DEFAULT ...", if the column has one. False if that cannot be translated. */
bool pg_translate_default(struct buf *out, const struct portable_column *column);

bool pg_translate_column(struct buf *out, const struct portable_table *table,
                         const struct portable_column *column, struct portable_schema *schema,
                         struct error *err);

#endif
