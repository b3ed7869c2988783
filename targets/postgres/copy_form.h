/* Decides in which form rows can reach a PostgreSQL table unharmed. No I/O. */
#ifndef TARGETS_POSTGRES_COPY_FORM_H
#define TARGETS_POSTGRES_COPY_FORM_H

#include "db/url.h"
#include "message/rows.h"
#include "targets/postgres/layout.h"

/* `columns` has the target's column for each of `table`. */
enum rows_form pg_copy_form(const struct table *table, const struct pg_column *const *columns,
                            const struct url_scheme *source_scheme);

#endif
