/* Logs the changes to virtual tables, which cannot have triggers, by comparing each row with a
 * digest of how it was at the last cut. Triggers on their shadow tables will not do: SQLite forbids
 * them in its defensive mode.
 *
 * A comparison reads whole tables, so it runs in a read transaction and its findings are logged
 * afterwards. The application may have logged more by then. So these entries carry, as their
 * `rival`, a sequence number within the transaction that they belong to. */
#ifndef SOURCES_SQLITE_DIGESTS_H
#define SOURCES_SQLITE_DIGESTS_H

#include "sources/sqlite/file.h"

/* Adds the statements that create a table's bookkeeping, whose names go on with `stem`. */
void digests_write_tables(const char *prefix, const char *stem, struct buf *out);

/* Adds a statement that has the next comparison log all the rows of a table that is new. */
void digests_write_empty(const char *prefix, const char *stem, struct buf *out);

/* Whether any tracked table is virtual. */
bool digests_are_kept(struct sqlite_source *sqlite, bool *kept, struct error *err);

struct digests_findings {
    int64_t changed_rows;
    int64_t new_tables; /* Compared for the first time, which logs nothing. */
};

/* Compares the tables as the open transaction of `reader` sees them, and keeps what differs in
 * temporary tables of `sqlite`, which must have a transaction open too. They may be one connection.
 */
bool digests_compare(struct sqlite_source *sqlite, struct sql *reader, bool with_new_tables,
                     struct digests_findings *findings, struct error *err);

/* In a write transaction, with no cut made since that comparison: logs what it found as part of
 * the transaction that has entry `seq`. */
bool digests_log(struct sqlite_source *sqlite, bool with_new_tables, int64_t seq,
                 struct error *err);

#endif
