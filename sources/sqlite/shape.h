/* What the values of a log entry mean. A table gets a new shape whenever its triggers are written,
 * and old shapes stay, so an entry can be read whatever has become of its table. */
#ifndef SOURCES_SQLITE_SHAPE_H
#define SOURCES_SQLITE_SHAPE_H

#include "sources/sqlite/relation.h"

struct shape {
    struct table table; /* Not interned. */
    int64_t lineage;    /* The same for all the shapes that entries are followed through. */
    size_t id_count;    /* Values that come before the columns. */
    bool *in_key;
    bool *in_unique;
};

/* Stores the table's present shape and gives the log room for it. Entries are followed from one
 * shape to the next only if it is named as the `parent`; else pass 0. */
bool shape_store(struct sqlite_source *sqlite, const struct relation *relation, int64_t parent,
                 int64_t *number, struct error *err);

bool shape_read(struct sqlite_source *sqlite, int64_t number, struct arena *arena,
                struct shape *shape, struct error *err);

#endif
