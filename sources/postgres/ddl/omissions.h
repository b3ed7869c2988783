/* What a publication of all tables sends, and one that lists tables would not: the tables that an
 * extension keeps for itself, and from version 18 on, generated columns. Start from {0}. */
#ifndef SOURCES_POSTGRES_DDL_OMISSIONS_H
#define SOURCES_POSTGRES_DDL_OMISSIONS_H

#include "base/map.h"
#include "sources/postgres/connection.h"

struct omissions {
    struct map names;
    bool is_current; /* Clear it after a schema change. */
};

bool omissions_read(struct omissions *omissions, struct pg_source *source, struct error *err);

/* With a NULL `column`, it is about the whole table. */
bool omissions_have(const struct omissions *omissions, uint32_t table, const char *column);
void omissions_free(struct omissions *omissions);

#endif
