/* Keeps a connection to a WAL file from failing the transactions of others.
 *
 * SQLite fails a transaction that has read and then writes, at once, if another connection has the
 * write lock or has committed since the read. Every transaction holds one of five read locks, which
 * SQLite's "WAL-mode File Format" describes. Whoever has those has no such transaction beside it,
 * and one that wants to begin tries again, for ten seconds, whatever its busy timeout. */
#ifndef DB_SQLITE_READ_LOCKS_H
#define DB_SQLITE_READ_LOCKS_H

#include <sqlite3.h>
#include <stdbool.h>

struct read_locks;

/* Before the connection's first read. It stands between that and its file, and is freed when the
 * file is closed. */
struct read_locks *read_locks_new(sqlite3 *handle);

/* Just after the connection has read its WAL file, outside a transaction. False if another is in a
 * transaction. With `passes_old_readers`, one that began before the last commit does not count: it
 * cannot write any more, unless that commit was its own, made with a query still open.
 *
 * The connection itself goes on as usual. Its statements give the locks back early, before those
 * who wait for them would fail. */
bool read_locks_try(struct read_locks *locks, bool passes_old_readers);

/* Lets the others begin, also in a write transaction. */
void read_locks_give_back(struct read_locks *locks);

#endif
