/* A digest of a large catalog is costly, and cannot change until some transaction ends. */
#ifndef DB_POSTGRES_CATALOG_STAMP_H
#define DB_POSTGRES_CATALOG_STAMP_H

#include "db/sql.h"

/* As sql_query_int, but while the server's snapshot stays the same, `query` is not run again. The
 * session keeps the answer in the custom setting `name`. Not for a transaction that has written. */
bool postgres_catalog_stamp(struct sql *db, const char *name, const char *query, int64_t *stamp,
                            struct error *err);

#endif
