/* How one source table maps onto its target table, and the statements prepared for it so far. */
#ifndef TARGETS_SQLITE_PLAN_H
#define TARGETS_SQLITE_PLAN_H

#include "base/map.h"
#include "db/sqlite.h"
#include "message/change.h"
#include "targets/sqlite/layout.h"

/* What a statement does with a column. */
enum column_use {
    USE_WRITE = 1,
    USE_MATCH = 2,
    USE_MATCH_NULL = 4, /* Takes no parameter. */
};

struct plan_column {
    const struct layout_column *target; /* NULL if the target lacks it. */
    enum text_form form;
    const char *unsure_type; /* The source's, if it leaves its values' meaning open; or NULL. */
};

struct plan {
    const struct table *source;
    struct layout layout;
    struct plan_column *columns; /* One for each of the source's. */
    bool *in_primary_key;        /* Likewise. */
    bool has_rowid;              /* The source's last column is TABLE_ROWID_COLUMN. */
    bool is_counter;             /* Its only column is TABLE_COUNTER_COLUMN. */
    /* Identifies a statement: the uses of each source column, then the operation, then whether it
     * replaces rows in its way. */
    unsigned char *shape;
    unsigned char *last_shape;
    sqlite3_stmt *last;
    struct map statements;
};

/* Start from {0}. */
struct plan_cache {
    struct plan **plans; /* By table id. */
    size_t capacity;
    size_t statement_count;
    struct arena arena;
};

/* Valid until the next call. */
struct plan *plan_for(struct plan_cache *cache, struct sql *db, const struct table *source,
                      struct error *err);

/* How hard a statement tries. */
enum plan_attempt {
    ATTEMPT_WITH_ROWID, /* Writes or matches TABLE_ROWID_COLUMN too, which the others leave out. */
    ATTEMPT_PLAIN,
    ATTEMPT_REPLACE, /* Deletes the rows in its way. */
};

/* The statement for a change, whose uses are left in `plan->shape`. Its parameters go column by
 * column: the value to write, if any, then the value to match. An update with nothing to write is
 * a SELECT of its row. */
sqlite3_stmt *plan_statement(struct plan_cache *cache, struct sql *db, struct plan *plan,
                             const struct change *change, enum plan_attempt attempt,
                             struct error *err);

void plan_cache_clear(struct plan_cache *cache);

/* statement.c: the text of the statement for `plan->shape`. */
bool plan_write_sql(const struct plan *plan, enum change_op op, bool replace, struct buf *out,
                    struct error *err);

#endif
