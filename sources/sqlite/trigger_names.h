/* Ways for a trigger to name columns that the application may drop or rename. No I/O.
 *
 * SQLite refuses DROP COLUMN if a trigger would no longer compile, so each such name has a second
 * meaning, NULL, to fall back on. Columns of the primary key and of UNIQUE constraints need none.
 */
#ifndef SOURCES_SQLITE_TRIGGER_NAMES_H
#define SOURCES_SQLITE_TRIGGER_NAMES_H

#include "sources/sqlite/relation.h"

/* Whether the table is too wide, or its names too odd, for trigger_names_add_table. Its rows then
 * reach the log through its stage: a table of one row, with its identity and its stored columns.
 * In an UPDATE of that, the names fall back on the stage's own. */
bool trigger_names_need_stage(const struct relation *relation);

/* Adds the names of the stored columns, with commas between them. */
void trigger_names_add_stored(struct buf *out, const struct relation *relation);

/* Adds the table, as a term of FROM that keeps all its present names. Only the key's values stay
 * true through a rename. */
void trigger_names_add_table(struct buf *out, const struct relation *relation);

/* Adds the column's value in NEW. `stage` is NULL for a table that has none. */
void trigger_names_add_new(struct buf *out, const struct relation_column *column,
                           const char *stage);

/* Whether an index's term or condition, which may be NULL, may depend on the column. */
bool trigger_names_may_need(const struct relation *relation, const char *term, const char *where,
                            const struct relation_column *column);

/* Adds a trigger that does nothing but list the stored columns, whose renames it thus records. */
void trigger_names_add_list(struct buf *out, const char *prefix, const char *stem,
                            const struct relation *relation);

#endif
