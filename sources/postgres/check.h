/* Each function keeps the contract of its namesake in source.h. */
#ifndef SOURCES_POSTGRES_CHECK_H
#define SOURCES_POSTGRES_CHECK_H

#include "sources/postgres/connection.h"

void pg_source_check(struct source *base, const struct definitions *tables, bool will_load,
                     struct checklist *list);

#endif
