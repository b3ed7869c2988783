/* Sends a source's rows into a table through COPY, inside the caller's transaction. */
#ifndef TARGETS_POSTGRES_COPY_IN_H
#define TARGETS_POSTGRES_COPY_IN_H

#include "base/buf.h"
#include "message/rows.h"
#include "targets/postgres/layout.h"

struct pg_copy_in;

/* Fills `sink`, in the cheapest form that keeps every value. `layout` and `table` are borrowed.
 * Until the copy is finished or freed, the connection serves nothing else. */
struct pg_copy_in *pg_copy_in_new(struct sql *db, const struct pg_layout *layout,
                                  const struct definition *table,
                                  const struct url_scheme *source_scheme, bool freeze,
                                  struct rows_sink *sink, struct error *err);

/* Waits until the server has taken every row. */
bool pg_copy_in_finish(struct pg_copy_in *copy, struct error *err);
void pg_copy_in_free(struct pg_copy_in *copy);

/* Sends data to any open COPY. */
bool pg_copy_in_send(struct sql *db, const char *data, size_t size, struct error *err);

/* Converts the value, and adds it as a field of COPY's text form. */
bool pg_copy_in_add_value(struct buf *line, const struct pg_column *column, const char *source_type,
                          const struct value *value, struct buf *scratch, struct error *err);

#endif
