/* A user's SQL on a PostgreSQL control store. */
#ifndef COORDINATOR_STORE_POSTGRES_READ_ONLY_H
#define COORDINATOR_STORE_POSTGRES_READ_ONLY_H

#include "coordinator/store/query.h"

/* Inside a read-only transaction of a connection from postgres_open. It takes as long as it takes.
 */
bool pg_read_only_query(struct sql *db, const char *text, struct query_result *result,
                        struct error *err);

#endif
