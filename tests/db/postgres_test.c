#include "db/postgres.h"
#include "db/postgres/read_each.h"
#include "schema/steps.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

TestSuite(postgres, .init = scene_enter, .fini = scene_leave);

static struct error err;

static struct sql *try_open(const char *location)
{
    struct url url;
    ASSERT_OK(url_resolve(location, NULL, &url, &err), err);
    struct postgres_options options = {.connect_timeout_ms = 30000, .lock_timeout_ms = 20};
    struct sql *db = postgres_open(&url, &options, &err);
    url_free(&url);
    return db;
}

static struct sql *must_open(const char *location)
{
    struct sql *db = try_open(location);
    ASSERT_OK(db != NULL, err);
    return db;
}

static const char *ask(struct sql *db, const char *query)
{
    struct sql_rows *rows = sql_query(db, query, NULL, &err);
    ASSERT_OK(rows != NULL && sql_rows_next(rows), err);
    const char *answer = scene_format("%s", sql_rows_text(rows, 0));
    sql_rows_free(rows);
    return answer;
}

Test(postgres, a_frozen_server_is_given_up)
{
    struct url url;
    ASSERT_OK(url_resolve(pg_server_url(pg_server_new(NULL), "postgres"), NULL, &url, &err), err);
    const struct postgres_options options = {.application = "test", .answer_timeout_ms = 1000};
    struct sql *db = postgres_open(&url, &options, &err);
    url_free(&url);
    ASSERT_OK(db != NULL, err);
    cr_assert(sql_script(db, "SELECT 1; SELECT 2", &err));
    cr_assert_not(sql_script(db, "SELECT 1 / 0", &err));
    ASSERT_CONTAINS(err.message, "division by zero");

    pid_t backend = PQbackendPID(postgres_handle(db));
    kill(backend, SIGSTOP);
    struct sql_rows *rows = sql_query(db, "SELECT $1", SQL_ARGS(sql_int(1)), &err);
    kill(backend, SIGCONT);
    cr_assert(rows == NULL && err.kind == ERROR_UNAVAILABLE);
    ASSERT_CONTAINS(err.message, "no answer");
    cr_assert_not(sql_script(db, "SELECT 1", &err));
    sql_close(db);
}

static void join_rows(void *context, struct sql_rows *rows)
{
    const char **joined = (const char **)context;
    while (sql_rows_next(rows)) {
        *joined = scene_format("%s%s;", *joined, sql_rows_text(rows, 0));
    }
}

static const char *read_each(struct sql *db, const char *first, const char *second)
{
    const char *joined = "";
    const char *const setup[] = {"SET LOCAL lockstep.test = 'set'", NULL};
    const char *const queries[] = {first, second, NULL};
    const struct postgres_reads reads = {setup, queries, NULL, join_rows, (void *)&joined};
    return postgres_read_each(db, &reads, &err) ? joined : scene_format("%sfailed", joined);
}

Test(postgres, queries_sent_together_have_a_transaction_each_and_stop_at_a_failure)
{
    const char *location = pg_server_url(pg_server_new(NULL), "postgres");
    struct sql *db = must_open(location);
    const char *change = "SELECT set_config('lockstep.test', 'changed', true)";
    const char *locks = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'";
    ASSERT_TEXT(read_each(db, change, "SHOW lockstep.test"), "changed;set;");
    ASSERT_TEXT(read_each(db, "SELECT pg_try_advisory_xact_lock(1)", locks), "1;0;");

    ASSERT_TEXT(read_each(db, "SELECT count(*) FROM public.late", "SELECT 2"), "failed");
    ASSERT_CONTAINS(err.message, "does not exist");
    ASSERT_OK(sql_script(db, "CREATE TABLE public.late ()", &err), err);
    ASSERT_TEXT(read_each(db, "SELECT count(*) FROM public.late", "SELECT 2"), "0;2;");
    ASSERT_TEXT(read_each(db, "SELECT 2", "DELETE FROM public.late"), "2;failed");
    ASSERT_CONTAINS(err.message, "read-only");
    ASSERT_TEXT(ask(db, "SELECT 2"), "2");

    /* A statement that fails only as it commits leaves no answer behind for the next. */
    ASSERT_OK(sql_script(db, "CREATE TABLE public.once (id int UNIQUE INITIALLY DEFERRED)", &err),
              err);
    cr_assert_not(sql_exec(db, "INSERT INTO public.once VALUES (1), (1)", NULL, &err));
    ASSERT_CONTAINS(err.message, "duplicate key");
    ASSERT_TEXT(ask(db, "SELECT count(*) FROM public.once"), "0");

    const char *end = "SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(30)";
    ASSERT_TEXT(read_each(db, end, "SELECT 2"), "failed");
    cr_assert(err.kind == ERROR_UNAVAILABLE);
    ASSERT_TEXT(read_each(db, "SELECT 2", "SELECT 3"), "failed");
    cr_assert(err.kind == ERROR_UNAVAILABLE);
    sql_close(db);

    struct url url;
    ASSERT_OK(url_resolve(location, NULL, &url, &err), err);
    db = postgres_open(&url, &(struct postgres_options){.answer_timeout_ms = 1000}, &err);
    url_free(&url);
    ASSERT_OK(db != NULL, err);
    ASSERT_TEXT(read_each(db, "SELECT 2", "SELECT pg_sleep(30)"), "2;failed");
    ASSERT_CONTAINS(err.message, "no answer");
    sql_close(db);
}

Test(postgres, values_and_names_pass_whatever_the_servers_settings)
{
    struct pg_server *server =
        pg_server_new("DateStyle = 'German'\nTimeZone = 'Asia/Tokyo'\nbytea_output = escape");
    const char *url = pg_server_url(server, "app");
    struct sql *db = must_open(url);
    struct sql_rows *rows =
        sql_query(db, "SELECT $1, $2, $3, $4, $5, $6::int, true",
                  SQL_ARGS(sql_int(INT64_MAX), sql_real(0.1), sql_text("it's é"),
                           sql_blob("\0\xff", 2), sql_time(1772359200123456), sql_null()),
                  &err);
    ASSERT_OK(rows != NULL && sql_rows_next(rows), err);
    size_t size = 0;
    const void *blob = sql_rows_blob(rows, 3, &size);
    cr_assert(sql_rows_int(rows, 0) == INT64_MAX && sql_rows_real(rows, 1) == 0.1);
    ASSERT_TEXT(sql_rows_text(rows, 2), "it's é");
    cr_assert(size == 2 && memcmp(blob, "\0\xff", 2) == 0);
    cr_assert(sql_rows_time(rows, 4) == 1772359200123456);
    cr_assert(sql_rows_type(rows, 5) == SQL_NULL && sql_rows_int(rows, 6) == 1);
    sql_rows_free(rows);

    scene_sql(url, "CREATE SCHEMA \"a.b\"; CREATE TABLE \"a.b\".\"T\" (); CREATE TABLE t ()");
    const char *const names[][2] = {{"t", "public.t"}, {"a.b.T", "\"a.b\".\"T\""}, {"T", NULL}};
    for (size_t i = 0; i < 3; i++) {
        int64_t oid = 0;
        char *quoted = NULL;
        ASSERT_OK(postgres_find_table(db, names[i][0], &oid, &quoted, &err), err);
        ASSERT_TEXT(quoted, names[i][1]);
        free(quoted);
    }
    sql_close(db);
}

Test(postgres, transactions_are_durable_and_failures_are_sorted)
{
    struct pg_server *server = pg_server_new("synchronous_commit = off");
    const char *url = pg_server_url(server, "postgres");
    scene_sql(url, "CREATE TABLE t (id int PRIMARY KEY)");
    struct sql *db = must_open(url);
    struct sql *other =
        must_open(scene_format("%s?options=-csynchronous_commit%%3Dremote_apply", url));
    ASSERT_TEXT(ask(db, "SHOW synchronous_commit"), "local");
    ASSERT_TEXT(ask(other, "SHOW synchronous_commit"), "remote_apply");

    const char *insert = "INSERT INTO public.t VALUES ($1)";
    ASSERT_OK(sql_begin(db, SQL_WRITE, &err), err);
    ASSERT_OK(sql_exec(db, insert, SQL_ARGS(sql_int(1)), &err), err);
    cr_assert(!sql_exec(other, insert, SQL_ARGS(sql_int(1)), &err) && err.kind == ERROR_HELD);
    cr_assert(!sql_exec(db, insert, SQL_ARGS(sql_int(1)), &err) && err.kind == ERROR_FAILED);
    ASSERT_TEXT(postgres_sqlstate(db), "23505");
    cr_assert(!sql_commit(db, &err));

    ASSERT_OK(sql_begin(other, SQL_READ, &err), err);
    ASSERT_TEXT(ask(other, "SELECT count(*) FROM public.t"), "0");
    ASSERT_OK(sql_begin(db, SQL_WRITE, &err), err);
    ASSERT_OK(sql_finish(db, sql_exec(db, insert, SQL_ARGS(sql_int(2)), &err), &err), err);
    cr_assert(sql_changed(db) == 1);
    ASSERT_TEXT(ask(other, "SELECT count(*) FROM public.t"), "0");

    pg_server_crash(server);
    cr_assert(!sql_script(db, "SELECT 1", &err) && err.kind == ERROR_UNAVAILABLE);
    cr_assert(try_open(url) == NULL && err.kind == ERROR_UNAVAILABLE);
    pg_server_start(server);
    ASSERT_TEXT(scene_query(url, "SELECT id FROM t"), "2");
    sql_close(db);
    sql_close(other);
}

Test(postgres, passwords_come_from_files_and_are_never_shown)
{
    struct pg_server *server = pg_server_new(NULL);
    int port = pg_server_port(server);
    scene_sql(pg_server_url(server, "postgres"),
              "SET password_encryption = 'scram-sha-256'; CREATE ROLE ann LOGIN PASSWORD 'sesame'");
    pg_server_stop(server);
    scene_write(scene_format("%s/pg_hba.conf", pg_server_directory(server)),
                "host all all 127.0.0.1/32 scram-sha-256\n");
    pg_server_start(server);

    const char *const wrong[][2] = {
        {"ann:hunter2", "postgres"},
        {"ann:sesame", "absent"},
        {"ann", "postgres"},
        {"ann:x@hunter2", "postgres"},
        {"ann:1/hunter2", "postgres"},
        {"ann:hunter2%zz", "postgres"},
        {"ann", "postgres?password=hunter2&x=1"},
    };
    for (size_t i = 0; i < sizeof wrong / sizeof wrong[0]; i++) {
        cr_assert_null(try_open(
            scene_format("postgresql://%s@127.0.0.1:%d/%s", wrong[i][0], port, wrong[i][1])));
        cr_assert(!error_is_transient(&err) && err.hint[0] != '\0', "%s", err.message);
        cr_assert(!strstr(err.message, "hunter2") && !strstr(err.message, "sesame"), "%s",
                  err.message);
    }

    scene_write("pgpass", scene_format("127.0.0.1:%d:*:ann:sesame\n", port));
    chmod("pgpass", 0600);
    setenv("PGPASSFILE", scene_path("pgpass"), 1);
    scene_write("services",
                scene_format("[live]\nhost=127.0.0.1\nport=%d\nuser=ann\ndbname=postgres\n", port));
    setenv("PGSERVICEFILE", scene_path("services"), 1);
    ASSERT_TEXT(scene_query("postgresql://?service=live", "SELECT current_user"), "ann");
}

Test(postgres, the_owner_of_the_schema_can_migrate)
{
    static const struct schema_step steps[] = {
        {SQL_POSTGRES, SCHEMA_TARGET, "CREATE TABLE first (id int)"},
        {.text = NULL},
    };
    struct pg_server *server = pg_server_new(NULL);
    const char *admin = pg_server_url(server, "postgres");
    scene_sql(admin, "CREATE ROLE ann LOGIN");
    struct sql *db = must_open(scene_format("%s?user=ann", admin));
    cr_assert(!schema_migrate_with(db, SCHEMA_TARGET, steps, &err));
    scene_sql(admin, "CREATE SCHEMA lockstep AUTHORIZATION ann");
    ASSERT_OK(schema_migrate_with(db, SCHEMA_TARGET, steps, &err), err);
    ASSERT_OK(schema_migrate_with(db, SCHEMA_TARGET, steps, &err), err);
    ASSERT_TEXT(ask(db, "SELECT count(*) FROM lockstep.first"), "0");
    sql_close(db);
}
