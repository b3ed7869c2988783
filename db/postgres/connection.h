/* The connection that the files of this folder share. */
#ifndef DB_POSTGRES_CONNECTION_H
#define DB_POSTGRES_CONNECTION_H

#include "base/map.h"
#include "db/postgres.h"
#include "db/postgres/stall_watch.h"
#include "db/sql_backend.h"

#define POSTGRES_BEGIN_READ "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

struct postgres_statement {
    char name[40];
    bool is_prepared;
};

struct postgres_connection {
    struct sql sql;
    PGconn *handle;
    bool replication;
    int pid;
    struct stall_watch watch;
    struct error stall; /* Why the watch gave up, if it has. */
    bool may_hold_input;
    int64_t round_trip_us; /* The shortest that a statement has taken; 0 until then. */
    struct map statements; /* From parameter types and text to a postgres_statement. */
    char sqlstate[6];
};

static inline struct postgres_connection *postgres_connection_of(struct sql *db)
{
    return (struct postgres_connection *)db;
}

/* Like postgres_fail, for a connection that was never made. */
bool postgres_fail_to_connect(struct sql *db, struct error *err);

/* Learns `pid`, and refuses a pooler that would not keep it ours. Changes nothing in the session.
 */
bool postgres_find_backend(struct postgres_connection *conn, struct error *err);

/* Clears away a COPY that was left unfinished. */
void postgres_abandon_copy(struct sql *db);

/* Fails if a transaction is open. */
bool postgres_may_begin(struct sql *db, struct error *err);

/* Adds a statement to an open pipeline. One that is new is prepared first, and given in
 * `preparing`: the caller clears its `is_prepared` if that fails. */
bool postgres_send(struct sql *db, const char *text, const struct sql_arg *args, size_t arg_count,
                   struct postgres_statement **preparing);

void postgres_add_rows(struct sql_rows *rows, const PGresult *result);

/* The operations of `struct sql_backend`. */
bool postgres_begin(struct sql *db, enum sql_access access, struct error *err);
bool postgres_commit(struct sql *db, struct error *err);
void postgres_rollback(struct sql *db);
bool postgres_script(struct sql *db, const char *text, struct error *err);
bool postgres_run(struct sql *db, const char *text, const struct sql_arg *args, size_t arg_count,
                  struct sql_rows *rows, struct error *err);
bool postgres_run_batch(struct sql *db, struct sql_request *requests, size_t count,
                        struct error *err);

#endif
