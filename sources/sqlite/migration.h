/* What the application has done to its schema since the baseline.
 *
 * SQLite keeps no statements, so this is worked out from what they left. Our triggers follow a
 * table through ALTER TABLE and go when it is dropped, and one of them lists its columns, which
 * follow renames. schema_version counts the statements, and so tells whether some have left no
 * trace. Wherever the log may not hold all that happened to a table, the table is copied afresh. */
#ifndef SOURCES_SQLITE_MIGRATION_H
#define SOURCES_SQLITE_MIGRATION_H

#include "message/schema_change.h"
#include "sources/sqlite/baseline.h"
#include "sources/sqlite/tracked.h"

enum table_fate {
    TABLE_KEPT,    /* The same table, perhaps altered in ways that the target can repeat. */
    TABLE_REBUILT, /* The target must make it again. */
    TABLE_CREATED,
    TABLE_DROPPED,
    TABLE_LOST, /* It can no longer be logged. */
};

struct effects {
    struct schema_effect *items;
    size_t count;
    size_t capacity;
};

struct migrated_table {
    struct tracked tracked;   /* As it was; all zero if it is created. */
    struct relation relation; /* As it is, if it is kept, rebuilt or created. */
    const char *name;         /* The present one; NULL if it is dropped. */
    enum table_fate fate;
    int trigger_count;      /* Of ours that it still has. */
    struct effects columns; /* Drops, then renames, then additions. */
    bool is_stale;          /* Its triggers must be written again. */
    bool is_copied;
    bool is_reread; /* The log says which rows changed, but its values will not do. */
};

struct migration {
    struct sqlite_source *sqlite;
    lsn_t since; /* The end of a transaction up to which the baseline held. */
    struct schema_objects before;
    struct schema_objects after;
    struct portable_schema portable; /* Of the present. */
    struct migrated_table *tables;
    size_t table_count;
    struct effects renames; /* Of tables, in an order that can be carried out. */
    struct facts traces;    /* Each FACT_TRACED_TABLE and FACT_TRACED_COLUMN. */
    struct sql_rows *tracked_rows;
    struct arena arena;
};

/* In a write transaction, though it only reads. Free it in any case. `sound_lsn` is that of
 * tracking_repair. */
bool migration_read(struct sqlite_source *sqlite, lsn_t sound_lsn, struct migration *migration,
                    struct error *err);
void migration_free(struct migration *migration);

void effects_add(struct effects *effects, struct schema_effect effect);

/* The table that had or that has this name, in any ASCII case; NULL if none is tracked. */
const struct migrated_table *migration_find_before(const struct migration *migration,
                                                   const char *name);
const struct migrated_table *migration_find_after(const struct migration *migration,
                                                  const char *name);

bool migration_is_renamed(const struct migrated_table *table);

/* Whether the object is the application's, and not another group's. */
bool migration_is_users(const struct fact *object);

/* The steps of migration_read, by their file. */

/* migration_columns.c: fills a kept table's `columns`, or makes it a rebuilt one. */
bool migration_match_columns(struct migration *migration, struct migrated_table *table,
                             struct error *err);

/* migration_doubts.c: sets `is_copied`, `is_reread` and `is_stale` of kept tables. */
bool migration_weigh_doubts(struct migration *migration, struct error *err);

/* migration_rehearsal.c: tries the renames and the changes to columns on the old definitions. A
 * table that they do not turn into what it now is becomes a rebuilt one. */
bool migration_rehearse(struct migration *migration, struct error *err);

/* migration_record.c: the schema change that a target replays. Start from {0}, and free the
 * arrays and the text. It is empty if there is nothing to replay. */
struct migration_record {
    struct effects effects;
    struct facts facts;
    struct buf statement;
};

bool migration_write_record(struct migration *migration, struct migration_record *record,
                            struct error *err);

#endif
