/* One table that is logged, and writing its triggers. */
#ifndef SOURCES_SQLITE_TRACKED_H
#define SOURCES_SQLITE_TRACKED_H

#include "sources/sqlite/relation.h"

/* A table as it was when its triggers were written. The texts are NULL if it has none. */
struct tracked {
    int64_t id;
    const char *name;
    const char *stem;
    int64_t shape;
    const char *definition;
    const char *indexes;
    const char *triggers;
};

#define TRACKED_SELECT                                                                             \
    "SELECT id, name, 't' || id || '_', shape, definition, indexes, triggers FROM @tables"

/* The current row of TRACKED_SELECT. It borrows the texts. */
struct tracked tracked_at(const struct sql_rows *rows);

/* In a write transaction: */

/* Starts to track a table that has no triggers yet. */
bool tracked_add(struct sqlite_source *sqlite, const char *name, struct arena *arena,
                 struct tracked *tracked, struct error *err);

/* Replaces its triggers with ones that fit `relation`, and gives it a new `shape`. Entries are
 * followed into that from the old one, unless `tracked->shape` comes as 0. */
bool tracked_write(struct sqlite_source *sqlite, struct tracked *tracked,
                   const struct relation *relation, struct arena *arena, struct error *err);

/* Records that some of its changes were missed. */
bool tracked_record_loss(struct sqlite_source *sqlite, const struct tracked *tracked,
                         const char *loss, struct error *err);

bool tracked_remove(struct sqlite_source *sqlite, const struct tracked *tracked, struct error *err);

#endif
