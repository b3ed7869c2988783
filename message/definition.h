/* A source table as its catalog defines it: enough to create it elsewhere, and to copy it. */
#ifndef MESSAGE_DEFINITION_H
#define MESSAGE_DEFINITION_H

#include "base/arena.h"
#include "message/table.h"

#include <stdint.h>
#include <string.h>

struct definition {
    struct table table; /* Not interned. Generated columns are left out, unless: */
    bool has_generated;
    bool has_ignored;  /* Some columns are left out because ignore_columns lists them. */
    const size_t *key; /* Indexes of the primary key's columns, in its order. */
    size_t key_count;
    const bool *not_null; /* For each column. */
    /* As a source lists it; or NULL. Whether a column is in a replica identity or partition key. */
    const bool *locates_row;
    int64_t estimated_rows;
    int64_t estimated_bytes;
};

/* Start from {0}; free the arena. */
struct definitions {
    struct definition *items; /* By name. A partitioned table stands for its partitions. */
    size_t count;
    struct arena arena;
};

/* NULL if there is none. */
static inline const struct definition *definitions_find(const struct definitions *tables,
                                                        const char *name)
{
    for (size_t i = 0; i < tables->count; i++) {
        if (strcmp(tables->items[i].table.name, name) == 0) {
            return &tables->items[i];
        }
    }
    return NULL;
}

#endif
