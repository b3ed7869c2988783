/* The LSN at which each table was copied from the source. */
#ifndef MESSAGE_TABLE_COPIES_H
#define MESSAGE_TABLE_COPIES_H

#include "base/lsn.h"

#include <stddef.h>

/* Among the copies, the name under which the schema's LSN is recorded: that of the first load's
 * snapshot, and then that of each barrier. The target needs nothing from at or below it. */
#define SCHEMA_COPY "pg_catalog.pg_class"

/* The LSN of a table that has been emptied, and takes no changes until a load has copied it. */
#define COPY_PENDING LSN_MAX

struct table_copy {
    char *table;
    lsn_t lsn; /* The table holds every change at or below it. */
};

/* Start from {0}. */
struct table_copies {
    struct table_copy *items; /* In strcmp order. */
    size_t count;
};

void table_copies_free(struct table_copies *copies);

/* NULL if the table has none. */
const struct table_copy *table_copies_find(const struct table_copies *copies, const char *table);

/* That of SCHEMA_COPY; LSN_NONE if none is recorded. */
lsn_t table_copies_schema_lsn(const struct table_copies *copies);

/* The one with the highest LSN; NULL if there are none. */
const struct table_copy *table_copies_latest(const struct table_copies *copies);

#endif
