/* The LSN at which each table was copied from the source. */
#ifndef MESSAGE_TABLE_COPIES_H
#define MESSAGE_TABLE_COPIES_H

#include "base/lsn.h"

#include <stddef.h>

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

/* The one with the highest LSN; NULL if there are none. */
const struct table_copy *table_copies_latest(const struct table_copies *copies);

#endif
