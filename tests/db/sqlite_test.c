#include "db/sqlite.h"
#include "tests/support/scene.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static struct error err;
static struct sql *db;

static struct sql *open_file(const char *path, enum sqlite_mode mode)
{
    struct sql *opened = sqlite_open(path, mode, 20, &err);
    ASSERT_OK(opened != NULL, err);
    return opened;
}

static void enter(void)
{
    scene_enter();
    db = open_file("new/a.db", SQLITE_MODE_CREATE);
    ASSERT_OK(sqlite_use_wal(db, &err) && sql_script(db, "CREATE TABLE t (v)", &err), err);
}

static void leave(void)
{
    sql_close(db);
    scene_leave();
}

TestSuite(sqlite, .init = enter, .fini = leave);

Test(sqlite, binds_by_number_and_returns_every_type)
{
    struct sql_rows *rows =
        sql_query(db, "SELECT $3 AS three, $1, $4, $5, $6, $7",
                  SQL_ARGS(sql_int(INT64_MAX), sql_text("unused"), sql_text("it's"), sql_real(0.1),
                           sql_blob(NULL, 0), sql_time(1500001), sql_text(NULL)),
                  &err);
    ASSERT_OK(rows != NULL, err);
    cr_assert(sql_rows_next(rows));
    ASSERT_TEXT(sql_rows_text(rows, 0), "it's");
    ASSERT_TEXT(sql_rows_text(rows, 1), "9223372036854775807");
    cr_assert(sql_rows_real(rows, 2) == 0.1 && sql_rows_type(rows, 3) == SQL_BLOB);
    cr_assert(sql_rows_time(rows, 4) == 1500001 && sql_rows_text(rows, 5) == NULL);
    cr_assert_not(sql_rows_next(rows));
    sql_rows_free(rows);
}

Test(sqlite, refuses_doubtful_statements)
{
    cr_assert_not(sql_exec(db, "SELECT \"absent\" FROM t", NULL, &err));
    cr_assert_not(sql_exec(db, "SELECT $2", SQL_ARGS(sql_int(1)), &err));
    cr_assert_not(sql_exec(db, "SELECT 1; DROP TABLE t", NULL, &err));
    ASSERT_OK(sql_exec(db, "SELECT 1; -- done", NULL, &err), err);
}

Test(sqlite, a_reader_cannot_write)
{
    struct sql *reader = open_file("new/a.db", SQLITE_MODE_READ);
    cr_assert_not(sql_begin(reader, SQL_WRITE, &err));
    cr_assert_not(sql_script(reader, "INSERT INTO t VALUES (1)", &err));
    cr_assert_not(sql_exec(reader, "PRAGMA wal_checkpoint", NULL, &err));
    sql_close(reader);
}

Test(sqlite, leaves_other_files_alone)
{
    scene_write("notes", "not a database at all\n");
    cr_assert(sqlite_open("notes", SQLITE_MODE_CREATE, 0, &err) == NULL && err.kind == ERROR_INPUT);
    ASSERT_TEXT(scene_read("notes"), "not a database at all\n");
    cr_assert(sqlite_open("absent", SQLITE_MODE_WRITE, 0, &err) == NULL &&
              err.kind == ERROR_FAILED);
    sql_close(open_file("file:b?mode=memory", SQLITE_MODE_CREATE));
    cr_assert(access("file:b?mode=memory", F_OK) == 0);
}

static int64_t synchronous_in(struct sql *connection, enum sql_access access)
{
    int64_t level = 0;
    ASSERT_OK(
        sql_begin(connection, access, &err) &&
            sql_query_int(connection, "SELECT * FROM pragma_synchronous", NULL, &level, &err) &&
            sql_commit(connection, &err),
        err);
    return level;
}

Test(sqlite, only_a_lazy_write_to_a_log_skips_the_sync)
{
    cr_assert(synchronous_in(db, SQL_WRITE_LAZY) == 1);
    cr_assert(synchronous_in(db, SQL_WRITE) == 2);
    struct sql *journaled = open_file("b.db", SQLITE_MODE_CREATE);
    cr_assert(synchronous_in(journaled, SQL_WRITE_LAZY) == 2);
    sql_close(journaled);
}

Test(sqlite, a_held_file_names_our_process_under_any_name)
{
    cr_assert(symlink("new/a.db", "link") == 0);
    struct sql *other = open_file("link", SQLITE_MODE_WRITE);
    ASSERT_OK(sql_begin(db, SQL_WRITE, &err), err);
    cr_assert(!sql_begin(other, SQL_WRITE, &err) && err.kind == ERROR_HELD);
    ASSERT_CONTAINS(err.message, scene_format("process %d", getpid()));
    sql_rollback(db);

    ASSERT_OK(sql_script(db, "BEGIN IMMEDIATE", &err), err); /* As an outsider would. */
    cr_assert(!sql_begin(other, SQL_WRITE, &err) && err.kind == ERROR_HELD);
    sql_rollback(db);
    ASSERT_OK(sql_begin(other, SQL_WRITE, &err), err);
    sql_close(other);
}

Test(sqlite, nothing_commits_after_a_failed_write)
{
    struct rlimit saved;
    getrlimit(RLIMIT_FSIZE, &saved);
    signal(SIGXFSZ, SIG_IGN);
    ASSERT_OK(sql_begin(db, SQL_WRITE, &err), err);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, saved.rlim_max});
    bool wrote = sql_exec(db, "INSERT INTO t VALUES (zeroblob(9000000))", NULL, &err);
    setrlimit(RLIMIT_FSIZE, &saved);
    cr_assert(!wrote && err.kind == ERROR_UNAVAILABLE);
    ASSERT_CONTAINS(err.message, "new/a.db");
    ASSERT_CONTAINS(err.message, "File too large");
    cr_assert_not(sql_exec(db, "INSERT INTO t VALUES (1)", NULL, &err));
    cr_assert_not(sql_commit(db, &err));
    cr_assert(scene_query_int("new/a.db", "SELECT count(*) FROM t") == 0);
    ASSERT_OK(sql_begin(db, SQL_WRITE, &err), err);
}

static void *visit_often(void *failure)
{
    bool ok = true;
    for (int i = 0; ok && i < 40; i++) {
        struct sql *own = sqlite_open("new/a.db", SQLITE_MODE_WRITE, 60000, failure);
        ok = own != NULL && sql_begin(own, SQL_WRITE_LAZY, failure) &&
             sql_finish(own, sql_exec(own, "INSERT INTO t VALUES (1)", NULL, failure), failure) &&
             (i % 8 != 0 || sqlite_checkpoint(own, failure));
        sql_close(own);
    }
    return NULL;
}

Test(sqlite, connections_come_and_go_without_failing_each_other)
{
    sql_close(db);
    db = NULL;
    pthread_t threads[4];
    static struct error failures[4];
    for (int i = 0; i < 4; i++) {
        cr_assert(pthread_create(&threads[i], NULL, visit_often, &failures[i]) == 0);
    }
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        ASSERT_TEXT(failures[i].message, "");
    }
    cr_assert(scene_query_int("new/a.db", "SELECT count(*) FROM t") == 160);
}
