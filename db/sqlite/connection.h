/* What the files of the SQLite back end share. */
#ifndef DB_SQLITE_CONNECTION_H
#define DB_SQLITE_CONNECTION_H

#include "base/lock.h"
#include "base/map.h"
#include "db/sql_backend.h"
#include "db/sqlite.h"
#include "db/sqlite/read_locks.h"

struct sqlite_connection {
    struct sql sql;
    sqlite3 *handle;
    enum sqlite_mode mode;
    struct map statements; /* By their text. */
    struct lock *lock;     /* NULL until the first write. */
    int timeout_ms;
    int64_t write_deadline_us; /* While one deadline covers our lock and then SQLite's; else 0. */
    int64_t busy_deadline_us;
    bool in_transaction; /* As the caller sees it: SQLite ends one by itself after some errors. */
    bool known_wal;
    bool lazy; /* PRAGMA synchronous is NORMAL, not FULL. */

    int patience_ms; /* 0 unless it yields to other connections. */
    int64_t yielding_since_us;
    int64_t yielded_at_us;
    struct read_locks *read_locks;
};

static inline struct sqlite_connection *sqlite_connection(struct sql *db)
{
    return (struct sqlite_connection *)db;
}

/* statement.c */
bool sqlite_run(struct sql *db, const char *text, const struct sql_arg *args, size_t arg_count,
                struct sql_rows *rows, struct error *err);
bool sqlite_script(struct sql *db, const char *text, struct error *err);
void sqlite_forget_statements(struct sqlite_connection *conn);

/* transaction.c */
bool sqlite_begin(struct sql *db, enum sql_access access, struct error *err);
bool sqlite_commit(struct sql *db, struct error *err);
void sqlite_rollback(struct sql *db);
int sqlite_on_busy(void *connection, int attempts);

#endif
