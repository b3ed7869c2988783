/* A transaction that carries a schema change, as it is kept in the file until it is confirmed.
 *
 * It ends at a recorded cut. Its entries up to the `mark` are the application's, in the old shapes.
 * Those after it are rows that we read, in the new shapes, while we held the write lock. So every
 * stream sends the same, whenever it gets there and whatever has become of the tables. */
#ifndef SOURCES_SQLITE_BARRIER_H
#define SOURCES_SQLITE_BARRIER_H

#include "message/schema_change.h"
#include "sources/sqlite/file.h"

/* The numbers are stored. */
enum barrier_rows {
    /* Each row that the application touched is deleted before the change, and inserted after it. */
    BARRIER_REREAD = 1,
    BARRIER_REPLACED = 2, /* The table is truncated, and only entries after the mark count. */
    BARRIER_NEW = 3,      /* The same with no truncate; a dropped table has no such entries. */
};

struct barrier_table {
    int64_t lineage;
    int64_t shape; /* The new one; 0 if it is dropped. */
    enum barrier_rows rows;
};

struct barrier {
    int64_t mark; /* A sequence number; 0 if the transaction is no barrier. */
    struct schema_change change;
    struct barrier_table *tables; /* Those whose entries are not folded as usual. */
    size_t table_count;
};

/* In a write transaction, in a file that has a baseline: records what has changed since as a
 * barrier, rewrites the triggers that need it, and renews the baseline. `sound_lsn` is that of
 * tracking_repair. */
bool barrier_make(struct sqlite_source *sqlite, lsn_t sound_lsn, struct error *err);

/* barrier_store.c */

bool barrier_store(struct sqlite_source *sqlite, lsn_t lsn, const struct barrier *barrier,
                   struct error *err);

/* The one that ends at `lsn`. Allocates from `arena`. */
bool barrier_read(struct sqlite_source *sqlite, lsn_t lsn, struct arena *arena,
                  struct barrier *barrier, struct error *err);

/* NULL if the table's entries are folded as usual. */
const struct barrier_table *barrier_find_table(const struct barrier *barrier, int64_t lineage);

/* Whether a barrier that some capture has yet to confirm gave a table this name. */
bool barrier_has_named(struct sqlite_source *sqlite, const char *table, bool *has,
                       struct error *err);

#endif
