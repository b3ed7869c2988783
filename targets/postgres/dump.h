/* Reads a server's schema with PostgreSQL's own client programs. */
#ifndef TARGETS_POSTGRES_DUMP_H
#define TARGETS_POSTGRES_DUMP_H

#include "db/sql.h"
#include "db/url.h"

/* The schema of the database at `url`, to which `db` is connected, as a script in which each object
 * has a comment with its identity and dependencies. It leaves out publications, subscriptions,
 * tablespaces, our own schema and tables that the user may not read. With `pins_money` it writes
 * money as our own sessions do. The caller frees it. */
char *pg_dump_schema(struct sql *db, const struct url *url, bool pins_money, struct error *err);

/* Whether a pg_dump is installed that can read the server of `db`. */
bool pg_dump_check(struct sql *db, struct error *err);

#endif
