/* Turns the log between two cuts into one transaction: for each row, the one change that takes it
 * from its first entry to its last.
 *
 * The order applies cleanly under any of the source's unique indexes. Deletes, and updates that
 * touch no unique column, come first; inserts come last. Of a table's updates that do touch one, a
 * single one can go in between. The others, which might swap values, become a delete and an
 * insert. Whatever grows with the transaction is kept in SQLite's temporary files. */
#ifndef SOURCES_SQLITE_FOLD_H
#define SOURCES_SQLITE_FOLD_H

#include "sources/sqlite/file.h"

struct fold;

struct fold *fold_new(struct sqlite_source *sqlite, const struct source_consumer *consumer,
                      struct error *err);
void fold_free(struct fold *fold);

/* In a read transaction: sends the changes, but not their commit. */
bool fold_send(struct fold *fold, lsn_t after, lsn_t through, struct error *err);

#endif
