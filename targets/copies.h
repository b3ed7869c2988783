/* The LSN at which each table was copied from the source. It is stored in the target, in the same
 * transaction as the rows, and belongs to the group: a table can move between queues. */
#ifndef TARGETS_COPIES_H
#define TARGETS_COPIES_H

#include "targets/target.h"

struct table_copy {
    char *table;
    lsn_t lsn; /* The table holds every change at or below it. */
};

/* Start from {0}. */
struct table_copies {
    struct table_copy *items; /* In strcmp order. */
    size_t count;
};

/* Leaves `copies` empty if it fails. */
bool target_read_copies(struct target *target, struct table_copies *copies, struct error *err);

/* Durably forgets that a table was copied. Its rows stay. */
bool target_forget_copy(struct target *target, const char *table, struct error *err);

/* Whether the table's copy has been forgotten, as a load does first, and none made since. */
bool target_awaits_copy(struct target *target, const char *table, bool *awaits, struct error *err);

void table_copies_free(struct table_copies *copies);

/* NULL if the table has none. */
const struct table_copy *table_copies_find(const struct table_copies *copies, const char *table);

/* The one with the highest LSN; NULL if there are none. */
const struct table_copy *table_copies_latest(const struct table_copies *copies);

#endif
