/* Throw-away PostgreSQL servers on loopback, which end with the test however it ends. They come
 * from $PG_BINDIR, else from the newest installed version, and run as user postgres under root. */
#ifndef TESTS_SUPPORT_PG_SERVER_H
#define TESTS_SUPPORT_PG_SERVER_H

#include "tests/support/process.h"

struct pg_server;

/* Starts one with wal_level=logical and trust for user postgres. `config` is more lines for
 * postgresql.conf, or NULL. Those of one test differ in their system identifiers. */
struct pg_server *pg_server_new(const char *config);

/* Starts one with the databases "source" and "target", and gives their URLs. */
struct pg_server *pg_server_with_ends(const char **source, const char **target);

/* Starts a hot standby that streams from `primary` under that name, through a physical slot of the
 * same name, which this makes. It inherits no line of the primary's `config`. */
struct pg_server *pg_server_new_standby(struct pg_server *primary, const char *name,
                                        const char *config);
void pg_server_promote(struct pg_server *standby);

/* postgresql://postgres@127.0.0.1:PORT/DATABASE, creating the database if need be. It works with
 * scene_sql and scene_query. */
const char *pg_server_url(struct pg_server *server, const char *database);
int pg_server_port(const struct pg_server *server);
const char *pg_server_directory(const struct pg_server *server);
pid_t pg_server_pid(const struct pg_server *server); /* The postmaster's. */

/* Kills every process of it at once. */
void pg_server_crash(struct pg_server *server);
void pg_server_stop(struct pg_server *server);

/* Starts it again on the same port, and waits until it takes connections. */
void pg_server_start(struct pg_server *server);

/* Stops it, and returns the server that pg_upgrade has made of it. That one, and every later one,
 * is of $TEST_OTHER_PG_BINDIR if that is set. */
struct pg_server *pg_server_upgrade(struct pg_server *old);

/* For scene_leave. */
void pg_server_end_all(void);

/* The path of a program of the same version, such as "pgbench". */
const char *pg_server_program(const char *name);

/* Whether a table has the same rows at both URLs, twins counted; and the same as an assertion that
 * shows a row that differs. `table` is SQL. */
bool pg_tables_equal(const char *source, const char *target, const char *table);
void pg_assert_equal(const char *source, const char *target, const char *table);

#endif
