/* A source table as changes describe it. */
#ifndef MESSAGE_TABLE_H
#define MESSAGE_TABLE_H

#include "base/arena.h"

#include <stdbool.h>
#include <stddef.h>

#define TABLE_MAX_COLUMNS 2000

/* Users may put it before a table in schema public, which our names leave it out of. */
#define PUBLIC_PREFIX "public."

/* Between SQLite files, a last column of this name carries a rowid that no other column shows. It
 * is a preference: a target whose rows are numbered otherwise does without it. */
#define TABLE_ROWID_COLUMN "(rowid)"

/* Likewise, an insert with only this column is no row: it raises an AUTOINCREMENT counter. */
#define TABLE_COUNTER_COLUMN "(sequence)"

struct column {
    const char *name;
    /* As the source spells it, such as "numeric(10,2)", also for a domain over that; "" if it did
     * not say. */
    const char *type;
};

struct table {
    /* "schema.table", without quotes; a table in schema public goes by its own name alone. */
    const char *name;
    const struct column *columns;
    size_t column_count;
    size_t id; /* Dense from 0 within its table set: an index for caches. */
};

/* `table` with TABLE_ROWID_COLUMN added. It borrows the texts. */
struct table table_with_rowid(const struct table *table, struct arena *arena);

/* Keeps one copy of each distinct description, so that a pointer identifies it for as long as the
 * set lives. Safe from any thread. */
struct table_set;

struct table_set *table_set_new(void);
void table_set_free(struct table_set *set);

/* The set's copy of `table`, whose `id` is ignored. */
const struct table *table_set_intern(struct table_set *set, const struct table *table);

#endif
