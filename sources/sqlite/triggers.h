/* Writes the SQL that fills the change log. No I/O. */
#ifndef SOURCES_SQLITE_TRIGGERS_H
#define SOURCES_SQLITE_TRIGGERS_H

#include "sources/sqlite/relation.h"

struct trigger_plan {
    const char *prefix;
    const char *stem; /* What the names of this table's objects have after the prefix. */
    int64_t shape;
    const struct relation *relation;
};

/* Adds the statements that create the table's triggers. */
void triggers_write(const struct trigger_plan *plan, struct buf *out);

/* Adds a condition: the row has other than the default in a column past the first `known`. */
void triggers_write_unlogged(const struct relation *relation, size_t known, struct buf *out);

/* Adds statements that log each such row as an update from `old_shape`, which has `known` columns.
 */
void triggers_write_backfill(const struct trigger_plan *plan, int64_t old_shape, size_t known,
                             struct buf *out);

#endif
