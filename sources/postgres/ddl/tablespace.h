/* Tablespaces belong to one server, so a replay leaves them out, as a load does. No I/O. */
#ifndef SOURCES_POSTGRES_DDL_TABLESPACE_H
#define SOURCES_POSTGRES_DDL_TABLESPACE_H

#include "sources/postgres/ddl/split.h"

/* Whether it does nothing but move something to another tablespace. */
bool tablespace_is_all(const struct statement *statement);

/* How many tokens the clause that starts at `at` has; 0 if none that names a tablespace does. */
size_t tablespace_clause_at(const struct statement *statement, size_t at);

#endif
