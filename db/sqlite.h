/* SQLite behind `struct sql`.
 *
 * Before 3.51.3 two connections that write and checkpoint one WAL file at once can corrupt it, and
 * the busy handler starves writers. So every write transaction and checkpoint of ours holds a fair
 * lock on PATH-lock, a separate file: closing a second descriptor of the database itself would
 * drop SQLite's own locks. */
#ifndef DB_SQLITE_H
#define DB_SQLITE_H

#include "db/sql.h"

#include <limits.h>
#include <sqlite3.h>

enum sqlite_mode {
    SQLITE_MODE_READ,
    SQLITE_MODE_WRITE,  /* The file must exist. */
    SQLITE_MODE_CREATE, /* It and its folder are made, durably, if missing. */
};

/* Changes nothing in an existing file and creates nothing beside it, so that a file can be refused
 * untouched. One that is not a database is ERROR_INPUT; a missing one is ERROR_FAILED. A lock not
 * had within `timeout_ms` is ERROR_HELD, and names the process if it is one of ours. */
struct sql *sqlite_open(const char *path, enum sqlite_mode mode, int timeout_ms, struct error *err);

void sqlite_set_timeout(struct sql *db, int timeout_ms);

/* For a file that another program writes to. A write transaction then begins only while no other
 * connection is in a transaction that ours would fail, and none begins until ours ends. If this and
 * the attempts just before it have found no such moment in `patience_ms`, it goes ahead.
 *
 * A write that can be put off has endless patience. It also waits for old readers, which look no
 * different from a connection that has committed with a query still open, and may write again. */
#define SQLITE_ENDLESS_PATIENCE INT_MAX
void sqlite_yield_to_others(struct sql *db, int patience_ms);

/* In such a transaction: lets other connections begin to read after all. */
void sqlite_admit_readers(struct sql *db);

/* Switches the file to write-ahead logging, for good. Call it once the file is known to be right.
 */
bool sqlite_use_wal(struct sql *db, struct error *err);

/* Whether commits checkpoint a long log, as they do at first. Another program does not take our
 * lock, so on a file that it writes to they must not. The checkpoint on closing is safe anywhere:
 * it runs only under an exclusive lock, which any other open connection prevents. */
void sqlite_checkpoint_after_commits(struct sql *db, bool on);

/* Moves the log into the file and truncates it, as far as readers allow without waiting. */
bool sqlite_checkpoint(struct sql *db, struct error *err);

/* Makes every commit seen so far survive a power loss, whoever wrote it and however. */
bool sqlite_sync(struct sql *db, struct error *err);

bool sqlite_has_autoincrement(struct sql *db, const char *table);

/* One column: the statements that give an FTS5 table its options, such as its ranking function,
 * which it keeps outside its definition. */
struct sql_rows *sqlite_list_search_options(struct sql *db, const char *table, struct error *err);

/* For statements that `struct sql` is too slow or too narrow for. */
sqlite3 *sqlite_handle(struct sql *db);

/* Turns the handle's last failure into `err`, with the kind that fits, and returns false. */
bool sqlite_fail(struct sql *db, struct error *err);

#endif
