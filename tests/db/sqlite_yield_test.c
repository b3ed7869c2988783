/* Our writes to a file on which an application runs deferred transactions. */
#include "db/sqlite/connection.h"
#include "tests/support/scene.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    WRITES = 300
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
    sqlite_yield_to_others(ours, INT_MAX);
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
    sqlite_yield_to_others(ours, INT_MAX);
    cr_assert(try_write(), "that reader has missed a commit already");
    run(app, "COMMIT");
    ASSERT_TEXT(scene_query("app.db", "SELECT * FROM t"), "2|4");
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
    const int write_lock = 0;
    sqlite3_file *file = NULL;
    cr_assert(try_write());
    sqlite3_busy_handler(sqlite_handle(ours), count_wait, sqlite_connection(ours));
    cr_assert_eq(sqlite3_file_control(app, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file), 0);
    const sqlite3_io_methods *methods = file->pMethods;

    cr_assert_eq(methods->xShmLock(file, write_lock, 1, SQLITE_SHM_LOCK | SQLITE_SHM_EXCLUSIVE), 0);
    cr_assert_not(try_write());
    cr_assert_eq(waits, 0);
    methods->xShmLock(file, write_lock, 1, SQLITE_SHM_UNLOCK | SQLITE_SHM_EXCLUSIVE);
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
