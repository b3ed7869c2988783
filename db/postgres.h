/* PostgreSQL behind `struct sql`, through libpq, so .pgpass, service files and PG* variables work.
 *
 * Every connection pins DateStyle, IntervalStyle, extra_float_digits, bytea_output, TimeZone,
 * lc_monetary, client_encoding and standard_conforming_strings, so that a value's text means the
 * same at both ends. Its search_path is pg_catalog, then lockstep; it has no statement or idle
 * timeout, and row security raises an error rather than hide rows. */
#ifndef DB_POSTGRES_H
#define DB_POSTGRES_H

#include "db/sql.h"
#include "db/url.h"

#include <libpq-fe.h>

struct postgres_options {
    const char *application; /* Its application_name. */
    bool replication;        /* A logical walsender: simple queries only. */
    int connect_timeout_ms;
    int lock_timeout_ms;   /* 0 for none. */
    int answer_timeout_ms; /* Even for a working server; 0 for none. Past it, the connection is
                              lost. */
    const char *settings;  /* More SET statements, sent with the rest; or NULL. */
};

struct sql *postgres_open(const struct url *url, const struct postgres_options *options,
                          struct error *err);

/* For COPY, pipelines and replication. */
PGconn *postgres_handle(struct sql *db);

/* The server's process, which behind a pooler is not what PQbackendPID gives. */
int postgres_backend_pid(struct sql *db);

/* The network's, near enough: a busy server answers late too, so it is the shortest so far. */
int64_t postgres_round_trip_us(struct sql *db);

/* The handle does not block, and nothing may call libpq's functions that do: wait with these. They
 * log what a late answer is waiting for, and end the connection when the server has shown no sign
 * of working for stall_limit_ms. After a failure, postgres_fail gives the cause. */

/* PQexec. */
PGresult *postgres_exec(struct sql *db, const char *text);

/* The last result of a PQsend call that returned `sent`. */
PGresult *postgres_answer(struct sql *db, int sent);

/* PQgetResult, PQputCopyData, and PQgetCopyData when it blocks. */
PGresult *postgres_next_result(struct sql *db);
bool postgres_copy_put(struct sql *db, const char *data, size_t size);
int postgres_copy_get(struct sql *db, char **data);

/* Waits until the server sends something, or takes what is unsent; then PQconsumeInput. */
bool postgres_await(struct sql *db, bool has_unsent);

/* PQconsumeInput, for a caller that polls the socket itself while an answer is due. */
bool postgres_consume(struct sql *db);

/* Waits in the same way for `fd`, on behalf of another program that is connected to the same server
 * as `application`, which is plain words. */
bool postgres_await_client(struct sql *db, const char *application, int fd, struct error *err);

/* What a cell of this type and text is read as. A boolean is SQL_INT. */
enum sql_type postgres_type_of(Oid type, const char *text);

/* Turns a failed result, or with NULL the connection's last failure, into `err` and returns false.
 * A lost or refused connection, a shutdown, too many connections or a full disk is
 * ERROR_UNAVAILABLE; a lock timeout, deadlock or serialization failure is ERROR_HELD. */
bool postgres_fail(struct sql *db, const PGresult *result, struct error *err);

/* Frees the result, and is postgres_fail unless it had this status. */
bool postgres_expect(struct sql *db, PGresult *result, ExecStatusType status, struct error *err);

/* For a server that is found to be in recovery: ERROR_UNAVAILABLE, since it may be promoted. */
bool postgres_fail_standby(struct sql *db, struct error *err);

/* The SQLSTATE of the last failure that postgres_fail saw; "" if it had none. */
const char *postgres_sqlstate(const struct sql *db);

/* Finds the table that one of our names means: "orders" in schema public, or "sales.orders". Gives
 * its OID and, unless `quoted` is NULL, its qualified name for the caller to free; or 0 and NULL.
 */
bool postgres_find_table(struct sql *db, const char *name, int64_t *oid, char **quoted,
                         struct error *err);

/* The SQL for our name of the pg_class row `c` in the pg_namespace row `n`. */
#define POSTGRES_TABLE_NAME                                                                        \
    "(CASE WHEN n.nspname = 'public' THEN c.relname::text"                                         \
    " ELSE n.nspname || '.' || c.relname END)"

#endif
