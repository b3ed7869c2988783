/* SQL over a table's columns, for a source and a target to agree on. */
#ifndef DB_POSTGRES_ROW_IDENTITY_H
#define DB_POSTGRES_ROW_IDENTITY_H

#include "base/buf.h"
#include "message/definition.h"

/* Adds the quoted names, with commas between them. */
void postgres_add_columns(struct buf *out, const struct table *table);

/* Adds an expression of type text: the row's key or, if it has none, a hash of its values. It is
 * the same over columns of type text that hold those values. */
void postgres_add_row_identity(struct buf *out, const struct definition *table);

#endif
