/* A user's SQL on a SQLite control store. */
#ifndef COORDINATOR_STORE_SQLITE_READ_ONLY_H
#define COORDINATOR_STORE_SQLITE_READ_ONLY_H

#include "coordinator/store/query.h"

bool read_only_query(struct control *control, const char *text, struct query_result *result,
                     struct error *err);

#endif
