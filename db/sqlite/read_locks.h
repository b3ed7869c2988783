/* Keeps other connections from beginning a transaction on a WAL file while ours writes to it.
 *
 * SQLite fails a transaction that has read and then writes, at once, if another connection is
 * writing or has committed since the read. Every transaction holds one of five read locks, which
 * SQLite's "WAL-mode File Format" describes. Whoever has those has no such transaction beside it,
 * and one that wants to begin tries again, for ten seconds, whatever its busy timeout. */
#ifndef DB_SQLITE_READ_LOCKS_H
#define DB_SQLITE_READ_LOCKS_H

#include <sqlite3.h>

struct read_locks;

/* Just after the connection has read its WAL file, outside a transaction. NULL if another is in a
 * transaction that could still write. The connection itself goes on as usual. Its statements give
 * the locks back early, before those who wait for them would fail. */
struct read_locks *read_locks_try(sqlite3 *handle);

/* In a write transaction: lets the others begin. */
void read_locks_give_back(struct read_locks *locks);

/* Outside a transaction. Accepts NULL. */
void read_locks_release(struct read_locks *locks);

#endif
