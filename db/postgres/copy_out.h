/* Turns the output of PostgreSQL's COPY into what a rows_sink takes. */
#ifndef DB_POSTGRES_COPY_OUT_H
#define DB_POSTGRES_COPY_OUT_H

#include "db/sql.h"
#include "message/rows.h"

/* Runs a COPY ... TO STDOUT, binary if the sink's form is and otherwise text. After a failure the
 * connection is good only for closing. */
bool pg_copy_out(struct sql *db, const char *statement, size_t column_count,
                 const struct rows_sink *sink, struct error *err);

#endif
