/* COPY cannot run in the sandbox. So the copy of a table that needs it goes into a temporary table
 * of text, and is inserted from there. */
#ifndef TARGETS_POSTGRES_STAGING_H
#define TARGETS_POSTGRES_STAGING_H

#include "targets/postgres/layout.h"

#define PG_STAGING_COPY "COPY pg_temp.lockstep_staged FROM STDIN"

/* As whom rows with these columns must be written; NULL if they can be copied in directly. */
const char *pg_staging_role(const struct pg_layout *layout, const struct pg_column *const *columns,
                            size_t count);

/* Makes that table, with those of the columns that are not generated, until the transaction ends.
 * Returns the script that moves its rows on, for the caller to free. */
char *pg_staging_begin(struct sql *db, const struct pg_layout *layout,
                       const struct pg_column *const *columns, size_t count, struct error *err);

#endif
