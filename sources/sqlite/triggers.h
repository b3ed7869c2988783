/* Writes the SQL that fills the change log. No I/O. */
#ifndef SOURCES_SQLITE_TRIGGERS_H
#define SOURCES_SQLITE_TRIGGERS_H

#include "sources/sqlite/relation.h"

struct trigger_plan {
    const char *prefix;
    const char *stem; /* What the names of this table's objects have after the prefix. */
    int64_t shape;
    const struct relation *relation;
    /* Whatever ALTER TABLE does to the columns then succeeds, and so do the writes after it. The
     * values that they log may be wrong until the triggers are written again. */
    bool allows_ddl;
};

/* How many triggers a table then has. */
#define TRIGGERS_ALLOWING_DDL 7

/* Adds the statements that create the table's triggers. */
void triggers_write(const struct trigger_plan *plan, struct buf *out);

/* Adds a statement that logs each row as it is now: all of them, or with an `old_shape` those that
 * have entries of that shape above `after_seq`. */
void triggers_write_reading(const struct trigger_plan *plan, int64_t old_shape, int64_t after_seq,
                            struct buf *out);

/* Adds a condition: the row has other than the default in a column past the first `known`. */
void triggers_write_unlogged(const struct relation *relation, size_t known, struct buf *out);

/* Adds statements that log each such row as an update from `old_shape`, which has `known` columns.
 */
void triggers_write_backfill(const struct trigger_plan *plan, int64_t old_shape, size_t known,
                             struct buf *out);

#endif
