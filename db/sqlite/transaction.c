/* Everything that takes the write lock: transactions, checkpoints and the switch to WAL. */
#include "db/sqlite/connection.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"

#include <stdlib.h>
#include <unistd.h>

/* A connection that is first to open a WAL file, or last to close it, shuts out even readers for
 * a moment. That is waited for however short the timeout. */
enum {
    READ_TIMEOUT_MS = 2000
};

/* Pages in the log at which a checkpoint is due. */
#define CHECKPOINT_MIN_PAGES 1000 /* SQLite's own default. */
#define CHECKPOINT_MAX_PAGES 10000
#define CHECKPOINT_TRANSACTIONS 3
#define USUAL_PAGE_SIZE 4096

#define YIELD_POLL_US 500
#define YIELD_FORGOTTEN_US (2 * US_PER_SECOND) /* Attempts further apart are not one wait. */
#define YIELD_BUSY_US (20 * US_PER_MS)

int sqlite_on_busy(void *connection, int attempts)
{
    struct sqlite_connection *conn = connection;
    int64_t now_us = clock_monotonic_us();
    if (attempts == 0) {
        int wait_ms = conn->timeout_ms > READ_TIMEOUT_MS ? conn->timeout_ms : READ_TIMEOUT_MS;
        conn->busy_deadline_us =
            conn->write_deadline_us != 0 ? conn->write_deadline_us : now_us + wait_ms * US_PER_MS;
    }
    if (now_us >= conn->busy_deadline_us) {
        return 0;
    }
    usleep(100U << (attempts < 6 ? attempts : 6));
    return 1;
}

static bool open_lock(struct sqlite_connection *conn, struct error *err)
{
    /* SQLite's name for the file has its links resolved, so every spelling finds one lock. */
    char *path = mem_format("%s-lock", sqlite3_db_filename(conn->handle, "main"));
    conn->lock = lock_open(path, err);
    free(path);
    return conn->lock != NULL;
}

/* Takes our lock, and leaves what remains of the timeout for SQLite's, which an outsider may
 * have. The caller clears write_deadline_us. */
static bool lock_for_writing(struct sqlite_connection *conn, struct error *err)
{
    if (conn->mode == SQLITE_MODE_READ) {
        return error_set(err, ERROR_FAILED, "%s is open read-only", conn->sql.name);
    }
    if (conn->in_transaction) {
        return error_set(err, ERROR_FAILED, "%s: a transaction is already open", conn->sql.name);
    }
    if (conn->lock == NULL && !open_lock(conn, err)) {
        return false;
    }
    int64_t deadline_us = clock_monotonic_us() + conn->timeout_ms * US_PER_MS;
    if (!lock_acquire(conn->lock, conn->timeout_ms, err)) {
        if (err->kind == ERROR_HELD) {
            error_record(err, ERROR_HELD, "the write lock of %s is %s", conn->sql.name,
                         err->message);
            error_record_hint(err, "try again; if that process is stuck, end it");
        }
        return false;
    }
    conn->write_deadline_us = deadline_us;
    return true;
}

static void unlock(struct sqlite_connection *conn)
{
    conn->write_deadline_us = 0;
    read_locks_give_back(conn->read_locks);
    if (conn->lock != NULL) {
        lock_release(conn->lock);
    }
}

/* Runs a journal_mode pragma, and notes the mode that it answers with. */
static bool ask_journal_mode(struct sqlite_connection *conn, const char *pragma, struct error *err)
{
    struct sql_rows *rows = sql_query(&conn->sql, pragma, NULL, err);
    if (rows == NULL) {
        return false;
    }
    conn->known_wal = sql_rows_next(rows) && text_equal(sql_rows_text(rows, 0), "wal");
    sql_rows_free(rows);
    return true;
}

/* NORMAL is safe only with a write-ahead log: with a rollback journal it risks the whole file. */
static bool set_durability(struct sqlite_connection *conn, bool lazy, struct error *err)
{
    if (lazy && !conn->known_wal && !ask_journal_mode(conn, "PRAGMA journal_mode", err)) {
        return false;
    }
    lazy = lazy && conn->known_wal;
    if (lazy != conn->lazy) {
        const char *pragma = lazy ? "PRAGMA synchronous = NORMAL" : "PRAGMA synchronous = FULL";
        if (!sqlite_script(&conn->sql, pragma, err)) {
            return false;
        }
        conn->lazy = lazy;
    }
    return true;
}

void sqlite_yield_to_others(struct sql *db, int patience_ms)
{
    sqlite_connection(db)->patience_ms = patience_ms;
}

void sqlite_admit_readers(struct sql *db)
{
    read_locks_give_back(sqlite_connection(db)->read_locks);
}

/* When it is true, the next wait starts afresh. A write that can be put off uses up none. */
static bool is_out_of_patience(struct sqlite_connection *conn)
{
    if (conn->patience_ms == SQLITE_ENDLESS_PATIENCE) {
        return false;
    }
    int64_t now_us = clock_monotonic_us();
    if (conn->yielded_at_us == 0 || now_us - conn->yielded_at_us > YIELD_FORGOTTEN_US) {
        conn->yielding_since_us = now_us;
    }
    bool is_out = now_us - conn->yielding_since_us >= conn->patience_ms * US_PER_MS;
    conn->yielded_at_us = is_out ? 0 : now_us;
    return is_out;
}

/* With the read locks it does not wait for the write lock, whose holder needs one of them to start
 * the WAL anew or to end a checkpoint. Without them it waits only briefly, or it would get the lock
 * just as the other's next transaction has begun to read. */
static bool try_between_others(struct sqlite_connection *conn, struct error *err)
{
    if (!sql_exec(&conn->sql, "PRAGMA schema_version", NULL, err)) {
        return false;
    }
    bool has_locks = read_locks_try(conn->read_locks, conn->patience_ms != SQLITE_ENDLESS_PATIENCE);
    if (!has_locks && !is_out_of_patience(conn)) {
        error_record(err, ERROR_HELD, "%s is locked by another connection's transaction",
                     conn->sql.name);
        return error_hint(err, "try again once that transaction has ended");
    }
    int64_t deadline_us = conn->write_deadline_us;
    conn->write_deadline_us = clock_monotonic_us() + (has_locks ? 0 : YIELD_BUSY_US);
    bool ok = sql_exec(&conn->sql, "BEGIN IMMEDIATE", NULL, err);
    conn->write_deadline_us = deadline_us;
    conn->yielded_at_us = 0;
    if (!ok) {
        read_locks_give_back(conn->read_locks);
    }
    return ok;
}

static bool begin_writing(struct sqlite_connection *conn, struct error *err)
{
    if (conn->patience_ms > 0 && !conn->known_wal &&
        !ask_journal_mode(conn, "PRAGMA journal_mode", err)) {
        return false;
    }
    if (conn->patience_ms == 0 || !conn->known_wal) {
        return sql_exec(&conn->sql, "BEGIN IMMEDIATE", NULL, err);
    }
    while (!try_between_others(conn, err)) {
        if (err->kind != ERROR_HELD || clock_monotonic_us() >= conn->write_deadline_us) {
            return false;
        }
        usleep(YIELD_POLL_US);
    }
    return true;
}

bool sqlite_begin(struct sql *db, enum sql_access access, struct error *err)
{
    struct sqlite_connection *conn = sqlite_connection(db);
    if (access == SQL_READ) {
        if (!sql_exec(db, "BEGIN", NULL, err)) {
            return false;
        }
    } else {
        if (!lock_for_writing(conn, err)) {
            return false;
        }
        if (!set_durability(conn, access == SQL_WRITE_LAZY, err) || !begin_writing(conn, err)) {
            unlock(conn);
            return false;
        }
        conn->write_deadline_us = 0;
    }
    conn->in_transaction = true;
    return true;
}

bool sqlite_commit(struct sql *db, struct error *err)
{
    /* SQLite's automatic checkpoint runs inside COMMIT, and so under the lock. */
    if (!sql_exec(db, "COMMIT", NULL, err)) {
        return false;
    }
    sqlite_connection(db)->in_transaction = false;
    unlock(sqlite_connection(db));
    return true;
}

void sqlite_rollback(struct sql *db)
{
    struct sqlite_connection *conn = sqlite_connection(db);
    if (!sqlite3_get_autocommit(conn->handle)) {
        sqlite3_exec(conn->handle, "ROLLBACK", NULL, NULL, NULL);
    }
    conn->in_transaction = false;
    unlock(conn);
}

static bool switch_to_wal(struct sqlite_connection *conn, struct error *err)
{
    /* The switch upgrades a read lock, for which SQLite does not always call the busy handler. */
    while (!ask_journal_mode(conn, "PRAGMA journal_mode = WAL", err)) {
        if (err->kind != ERROR_HELD || clock_monotonic_us() >= conn->write_deadline_us) {
            return false;
        }
        usleep(1000);
    }
    if (!conn->known_wal) {
        error_record(err, ERROR_FAILED, "%s cannot use write-ahead logging", conn->sql.name);
        return error_hint(err, "keep it on a local file system");
    }
    return true;
}

bool sqlite_use_wal(struct sql *db, struct error *err)
{
    struct sqlite_connection *conn = sqlite_connection(db);
    if (!conn->known_wal && !ask_journal_mode(conn, "PRAGMA journal_mode", err)) {
        return false;
    }
    if (conn->known_wal) {
        return true;
    }
    if (!lock_for_writing(conn, err)) {
        return false;
    }
    bool ok = switch_to_wal(conn, err);
    unlock(conn);
    return ok;
}

/* Large transactions tend to write the same pages, which one checkpoint for several copies once.
 * Small ones are not made to wait for so long a checkpoint. */
static int checkpoint_pages(sqlite3 *handle)
{
    int cached_bytes = 0;
    int unused = 0;
    sqlite3_db_status(handle, SQLITE_DBSTATUS_CACHE_USED, &cached_bytes, &unused, 0);
    int pages = cached_bytes / USUAL_PAGE_SIZE * CHECKPOINT_TRANSACTIONS;
    pages = pages > CHECKPOINT_MIN_PAGES ? pages : CHECKPOINT_MIN_PAGES;
    return pages < CHECKPOINT_MAX_PAGES ? pages : CHECKPOINT_MAX_PAGES;
}

void sqlite_checkpoint_after_commits(struct sql *db, bool on)
{
    sqlite3_wal_autocheckpoint(sqlite_handle(db), on ? checkpoint_pages(sqlite_handle(db)) : 0);
}

bool sqlite_checkpoint(struct sql *db, struct error *err)
{
    struct sqlite_connection *conn = sqlite_connection(db);
    if (!lock_for_writing(conn, err)) {
        return false;
    }
    conn->write_deadline_us = clock_monotonic_us(); /* No waiting for readers. */
    int result =
        sqlite3_wal_checkpoint_v2(conn->handle, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    bool ok = result == SQLITE_OK || (result & 0xFF) == SQLITE_BUSY || sqlite_fail(db, err);
    unlock(conn);
    return ok;
}
