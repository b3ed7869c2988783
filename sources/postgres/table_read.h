/* Reads one table, on a connection that has joined a snapshot. */
#ifndef SOURCES_POSTGRES_TABLE_READ_H
#define SOURCES_POSTGRES_TABLE_READ_H

#include "db/sql.h"
#include "message/hash_query.h"
#include "message/table_part.h"

struct table_read {
    const struct definition *table;
    /* Either these, where `part` is NULL for every row, */
    const struct rows_sink *sink;
    const struct table_part *part;
    const struct hash_query *query; /* Unless it is NULL, the sink gets its answer instead. */
    /* or these. */
    struct table_extent *extent;
    struct arena *arena;
};

/* After a failure the connection can only be closed. */
bool table_read_run(struct sql *db, const struct table_read *read, struct error *err);

#endif
