/* A target table as SQLite's catalog describes it. */
#ifndef TARGETS_SQLITE_LAYOUT_H
#define TARGETS_SQLITE_LAYOUT_H

#include "base/arena.h"
#include "db/sql.h"
#include "message/table.h"
#include "targets/no_schema.h"
#include "targets/sqlite/convert.h"

struct layout_column {
    const char *name;
    enum affinity affinity;
    enum column_purpose purpose;
    bool generated;
    bool in_primary_key;
    bool is_rowid;
    const char *index_collation; /* Of some index on it, unless that is BINARY; else NULL. */
};

struct layout_key_part {
    const struct layout_column *column;
    const char *collation;
};

/* Columns whose values, if none is NULL, belong to at most one row. */
struct layout_key {
    struct layout_key_part *parts;
    size_t part_count;
    const struct layout_key *next;
};

struct layout {
    const char *name;
    int64_t root_page; /* 0 for a virtual table. */
    struct layout_column *columns;
    size_t column_count;
    const struct layout_key *keys;
    bool has_unique_index; /* Even one that is no key, being partial or on an expression. */
    /* Tells any two rows apart. NULL if columns have taken every name of the rowid. */
    const struct layout_key *identity;
    const struct layout_column *bare_rowid; /* NULL if it has none, or a column stands for it. */
};

/* Reads the table that `source` names, ignoring ASCII case. One that is missing, or that changes
 * may not be applied to, is ERROR_FAILED. */
bool layout_read(struct sql *db, const struct table *source, struct arena *arena,
                 struct layout *layout, struct error *err);

/* Ignores ASCII case. NULL if there is none. */
struct layout_column *layout_find(const struct layout *layout, const char *name);

/* Adds the column's name, and a type that holds all that its PostgreSQL type does. */
void layout_add_column(struct buf *out, const struct column *column);

/* As target_fail_missing_column. */
bool layout_report_missing(const struct layout *layout, const struct column *column,
                           struct error *err);

#endif
