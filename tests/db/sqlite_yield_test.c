/* Our writes to a file on which an application runs deferred transactions. */
#include "db/sqlite/connection.h"
#include "tests/support/scene.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    WRITES = 300,
    AN_HOUR_MS = 3600000,
    WRITE_LOCK = 0,
    FIRST_READ_LOCK = 3,
    READ_LOCK_COUNT = 5,
};

static struct error err;
static struct sql *ours;
static sqlite3 *app;

static sqlite3 *connect_app(void)
{
    sqlite3 *handle = NULL;
    cr_assert_eq(sqlite3_open("app.db", &handle), SQLITE_OK);
    sqlite3_busy_timeout(handle, 5000);
    return handle;
}

static void run(sqlite3 *handle, const char *text)
{
    cr_assert_eq(sqlite3_exec(handle, text, NULL, NULL, NULL), SQLITE_OK, "%s: %s", text,
                 sqlite3_errmsg(handle));
}

static void enter(void)
{
    scene_enter();
    app = connect_app();
    run(app, "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 0;"
             "CREATE TABLE t (theirs, ours); INSERT INTO t VALUES (0, 0)");
    ours = sqlite_open("app.db", SQLITE_MODE_WRITE, 20, &err);
    ASSERT_OK(ours != NULL, err);
    sqlite_checkpoint_after_commits(ours, false);
    sqlite_yield_to_others(ours, SQLITE_ENDLESS_PATIENCE);
}

static void leave(void)
{
    sql_close(ours);
    sqlite3_close(app);
    scene_leave();
}

TestSuite(sqlite_yield, .init = enter, .fini = leave);

static bool try_write(void)
{
    bool ok = sql_begin(ours, SQL_WRITE_LAZY, &err) &&
              sql_finish(ours, sql_script(ours, "UPDATE t SET ours = ours + 1", &err), &err);
    ASSERT_OK(ok || err.kind == ERROR_HELD, err);
    return ok;
}

Test(sqlite_yield, only_a_transaction_that_could_still_write_is_waited_for)
{
    for (int i = 0; i < 2; i++) {
        run(app, "BEGIN; SELECT * FROM t");
        cr_assert_not(try_write());
        run(app, "UPDATE t SET theirs = theirs + 1; COMMIT");
        cr_assert(try_write());
        run(app, "PRAGMA wal_checkpoint"); /* Readers then take another lock. */
    }
    run(app, "BEGIN; SELECT * FROM t");
    sqlite_yield_to_others(ours, 50);
    AWAIT(try_write());
    sqlite_yield_to_others(ours, AN_HOUR_MS);
    cr_assert(try_write(), "that reader has missed a commit already");
    run(app, "COMMIT");
    ASSERT_TEXT(scene_query("app.db", "SELECT * FROM t"), "2|4");
}

Test(sqlite_yield, a_write_that_can_be_put_off_uses_up_no_patience)
{
    run(app, "BEGIN; SELECT * FROM t");
    cr_assert_not(try_write());
    cr_assert_eq(sqlite_connection(ours)->yielded_at_us, 0);
    run(app, "COMMIT");
}

Test(sqlite_yield, a_connection_that_commits_with_a_query_open_can_write_again)
{
    sqlite3_stmt *query = NULL;
    cr_assert_eq(sqlite3_prepare_v2(app, "SELECT * FROM t", -1, &query, NULL), SQLITE_OK);
    cr_assert_eq(sqlite3_step(query), SQLITE_ROW);
    for (int i = 0; i < 2; i++) {
        run(app, "UPDATE t SET theirs = theirs + 1");
        cr_assert_not(try_write());
    }
    sqlite3_finalize(query);
    cr_assert(try_write());
}

static sqlite3_file *file_of(sqlite3 *handle)
{
    sqlite3_file *file = NULL;
    cr_assert_eq(sqlite3_file_control(handle, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file), 0);
    return file;
}

static bool set_app_lock(int lock, int action)
{
    sqlite3_file *file = file_of(app);
    return file->pMethods->xShmLock(file, lock, 1, action | SQLITE_SHM_EXCLUSIVE) == SQLITE_OK;
}

/* With it, a newcomer could see our commit and try to write before we have let go. */
Test(sqlite_yield, the_lock_that_an_old_reader_leaves_cannot_be_taken_over)
{
    run(app, "BEGIN; SELECT * FROM t");
    scene_sql("app.db", "UPDATE t SET theirs = 1");
    sqlite_yield_to_others(ours, AN_HOUR_MS);
    ASSERT_OK(sql_begin(ours, SQL_WRITE, &err), err);
    run(app, "COMMIT");
    for (int i = 0; i < READ_LOCK_COUNT; i++) {
        cr_assert_not(set_app_lock(FIRST_READ_LOCK + i, SQLITE_SHM_LOCK));
    }
    ASSERT_OK(sql_commit(ours, &err), err);
    for (int i = 0; i < READ_LOCK_COUNT; i++) {
        cr_assert(set_app_lock(FIRST_READ_LOCK + i, SQLITE_SHM_LOCK));
        cr_assert(set_app_lock(FIRST_READ_LOCK + i, SQLITE_SHM_UNLOCK));
    }
}

static const sqlite3_io_methods *real_methods;
static volatile unsigned char *header;
static bool is_torn;
static int write_locks;

static int count_write_lock(sqlite3_file *file, int first, int count, int flags)
{
    write_locks += first == WRITE_LOCK && (flags & SQLITE_SHM_LOCK) != 0;
    return real_methods->xShmLock(file, first, count, flags);
}

/* A reader comes here between the header's two copies. */
static void mend_header(sqlite3_file *file)
{
    *header ^= is_torn;
    is_torn = false;
    real_methods->xShmBarrier(file);
}

Test(sqlite_yield, a_read_takes_the_write_lock_only_for_a_header_that_stays_damaged)
{
    static sqlite3_io_methods methods;
    sqlite3 *reader = connect_app();
    run(reader, "SELECT * FROM t");
    sqlite3_file *file = file_of(reader);
    real_methods = file->pMethods;
    cr_assert_eq(real_methods->xShmMap(file, 0, 32768, 0, (void volatile **)&header), SQLITE_OK);
    methods = *real_methods;
    methods.xShmLock = count_write_lock;
    methods.xShmBarrier = mend_header;
    file->pMethods = &methods;
    read_locks_new(reader);

    for (int i = 0; i < 10; i++) {
        *header ^= 1;
        is_torn = true;
        run(reader, "SELECT * FROM t");
    }
    cr_assert_eq(write_locks, 0);
    *header ^= 1;
    run(reader, "SELECT * FROM t");
    cr_assert_eq(write_locks, 1);
    sqlite3_close(reader);
}

static int waits;

static int count_wait(void *connection, int attempts)
{
    int does_wait = sqlite_on_busy(connection, attempts);
    waits += does_wait;
    return does_wait;
}

/* A writer that starts the WAL anew gives up its read lock, and must then get another. */
Test(sqlite_yield, the_read_locks_are_not_held_while_a_writer_needs_one)
{
    cr_assert(try_write());
    sqlite3_busy_handler(sqlite_handle(ours), count_wait, sqlite_connection(ours));
    cr_assert(set_app_lock(WRITE_LOCK, SQLITE_SHM_LOCK));
    cr_assert_not(try_write());
    cr_assert_eq(waits, 0);
    cr_assert(set_app_lock(WRITE_LOCK, SQLITE_SHM_UNLOCK));
    cr_assert(try_write());
}

static atomic_bool is_done;
static atomic_int commits;

static void *read_then_write(void *result)
{
    int *code = result;
    while (*code == SQLITE_OK && !is_done) {
        *code = sqlite3_exec(app,
                             "BEGIN; SELECT * FROM t; SELECT sum(value) FROM json_each('[1, 2]');"
                             "UPDATE t SET theirs = theirs + 1; COMMIT",
                             NULL, NULL, NULL);
        if (*code == SQLITE_OK && ++commits % 20 == 0) {
            *code = sqlite3_exec(app, "PRAGMA wal_checkpoint", NULL, NULL, NULL);
        }
    }
    return NULL;
}

Test(sqlite_yield, transactions_that_read_and_then_write_never_fail)
{
    int code = SQLITE_OK;
    pthread_t thread;
    is_done = false;
    cr_assert_eq(pthread_create(&thread, NULL, read_then_write, &code), 0);
    for (int i = 0; i < WRITES; i++) {
        AWAIT(try_write());
        sqlite3_sleep(1);
    }
    is_done = true;
    pthread_join(thread, NULL);
    cr_assert_eq(code, SQLITE_OK, "%s", sqlite3_errmsg(app));
    cr_assert_gt(commits, 0);
    ASSERT_TEXT(scene_query("app.db", "SELECT * FROM t"), scene_format("%d|%d", commits, WRITES));
    ASSERT_TEXT(scene_query("app.db", "PRAGMA integrity_check"), "ok");
}

static void *read_once(void *result)
{
    *(int *)result = sqlite3_exec(app, "SELECT * FROM t", NULL, NULL, NULL);
    is_done = true;
    return NULL;
}

Test(sqlite_yield, a_long_write_lets_readers_in_before_they_give_up)
{
    int code = SQLITE_ERROR;
    pthread_t thread;
    ASSERT_OK(sql_begin(ours, SQL_WRITE, &err) && sql_script(ours, "UPDATE t SET ours = 1", &err),
              err);
    cr_assert_eq(pthread_create(&thread, NULL, read_once, &code), 0);
    AWAIT(!sql_script(ours,
                      "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 5000)"
                      " SELECT max(i) FROM n",
                      &err) ||
          is_done);
    pthread_join(thread, NULL);
    cr_assert_eq(code, SQLITE_OK, "%s", sqlite3_errmsg(app));
    ASSERT_OK(sql_commit(ours, &err), err);
    run(app, "PRAGMA wal_checkpoint(TRUNCATE); UPDATE t SET theirs = ours");
    ASSERT_TEXT(scene_query("app.db", "SELECT * FROM t"), "1|1");
}
