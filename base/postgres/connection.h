/* The connection that the files of this folder share. */
#ifndef BASE_POSTGRES_CONNECTION_H
#define BASE_POSTGRES_CONNECTION_H

#include "base/map.h"
#include "base/postgres.h"
#include "base/sql_backend.h"

struct postgres_connection {
    struct sql sql;
    PGconn *handle;
    bool replication;
    int answer_timeout_ms;
    bool gave_up;          /* On an answer. */
    struct map statements; /* From parameter types and text to the prepared statement's name. */
    char sqlstate[6];
};

static inline struct postgres_connection *postgres_connection_of(struct sql *db)
{
    return (struct postgres_connection *)db;
}

/* Like postgres_fail, for a connection that was never made. */
bool postgres_fail_to_connect(struct sql *db, struct error *err);

/* The last result of a PQsend call that returned `sent`, on a connection with an answer timeout. */
PGresult *postgres_answer(struct postgres_connection *conn, int sent);

/* The operations of `struct sql_backend`. */
bool postgres_begin(struct sql *db, enum sql_access access, struct error *err);
bool postgres_commit(struct sql *db, struct error *err);
void postgres_rollback(struct sql *db);
bool postgres_script(struct sql *db, const char *text, struct error *err);
bool postgres_run(struct sql *db, const char *text, const struct sql_arg *args, size_t arg_count,
                  struct sql_rows *rows, struct error *err);

#endif
