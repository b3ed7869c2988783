/* Several queries in one round trip, each in a read-only transaction of its own. */
#ifndef DB_POSTGRES_READ_EACH_H
#define DB_POSTGRES_READ_EACH_H

#include "db/sql.h"

struct postgres_reads {
    const char *const *setup;   /* Single statements that start each transaction; NULL ends them. */
    const char *const *queries; /* NULL ends them. */
    const struct sql_arg *args; /* Of every query. */
    void (*take)(void *context, struct sql_rows *rows); /* Must not use the connection. */
    void *context;
};

/* Gives `take` the rows of each query in turn. Nothing runs after a statement that fails, and no
 * transaction is left open. */
bool postgres_read_each(struct sql *db, const struct postgres_reads *reads, struct error *err);

#endif
