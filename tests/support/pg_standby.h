/* What tests of a PostgreSQL server's own failover share. */
#ifndef TESTS_SUPPORT_PG_STANDBY_H
#define TESTS_SUPPORT_PG_STANDBY_H

#include "tests/support/pg_server.h"

/* ALTER SYSTEM, and waits until new sessions have it. */
void pg_standby_configure(struct pg_server *server, const char *setting, const char *value);

/* Waits until the standby has replayed all that the primary has flushed so far. */
void pg_standby_await_replay(struct pg_server *primary, struct pg_server *standby);

/* Stops the standby's WAL receiver with its connection open, and returns its pid. */
pid_t pg_standby_freeze(struct pg_server *standby);

/* The URL of a database on whichever of the servers takes writes. */
const char *pg_standby_url(struct pg_server *first, struct pg_server *second, const char *database);

#endif
