/* Reads a table's rows without planning a query, which could run its code: see table_code.h. Unlike
 * the sandbox, this also serves a connection that is read-only. */
#ifndef TARGETS_POSTGRES_PLAIN_READ_H
#define TARGETS_POSTGRES_PLAIN_READ_H

#include "message/rows.h"
#include "targets/postgres/layout.h"

/* None of the columns may be generated. */
bool pg_plain_read(struct sql *db, const struct pg_layout *layout,
                   const struct pg_column *const *columns, size_t count,
                   const struct rows_sink *sink, struct error *err);

bool pg_plain_has_rows(struct sql *db, const struct pg_layout *layout, bool *has_rows,
                       struct error *err);

#endif
