/* How the changes of one shape are described to the queues. A SQLite target also gets what no
 * column shows: bare rowids, and AUTOINCREMENT counters. */
#ifndef SOURCES_SQLITE_DESCRIPTION_H
#define SOURCES_SQLITE_DESCRIPTION_H

#include "sources/sqlite/shape.h"

struct description {
    struct shape shape;
    const struct table *table;         /* The shape's, perhaps with TABLE_ROWID_COLUMN. */
    const struct table *counter_table; /* NULL unless its counter is sent. */
    const char *present_name; /* The table's, which may have been renamed since; or NULL. */
    int64_t counter;          /* What the changes sent so far have raised that to. */
};

/* In a write transaction: records the kind of target, for captures that cannot know it. */
bool description_note_target(struct sqlite_source *sqlite, struct error *err);

/* It holds until the file's schema changes. */
bool description_read(struct sqlite_source *sqlite, int64_t shape, struct table_set *tables,
                      struct arena *arena, struct description *description, struct error *err);

/* Sends the table's counter if it is further than the inserts show, as when a row was inserted and
 * deleted again within one transaction. */
bool description_send_counter(struct sqlite_source *sqlite, struct description *description,
                              const struct change_sink *sink, struct error *err);

#endif
