/* Statements that do not need each other's answers, which a server takes in one round trip. */
#ifndef DB_SQL_BATCH_H
#define DB_SQL_BATCH_H

#include "base/arena.h"
#include "db/sql.h"

struct sql_request {
    const char *text;
    const struct sql_arg *args;
    struct sql_rows *rows; /* NULL until it has succeeded. */
};

/* Start from {0}. */
struct sql_batch {
    struct sql_request *requests; /* In the order in which they were added. */
    size_t count;
    size_t capacity;
    struct arena arena;
};

/* Copies the list of arguments, but no text. */
void sql_batch_add(struct sql_batch *batch, const char *text, const struct sql_arg *args);

/* As sql_query for each in turn, up to the first that fails. Writes need an open transaction. */
bool sql_batch_run(struct sql *db, struct sql_batch *batch, struct error *err);

/* Also frees the rows. */
void sql_batch_free(struct sql_batch *batch);

#endif
