/* load of a table that is large enough to be copied in ranges. Pages are left nine tenths empty, so
 * that few rows make it so. */
#include "base/mem.h"
#include "db/sql.h"
#include "tests/support/pgbench.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define SHADOWS                                                                                    \
    "SELECT (SELECT count(*) FROM lockstep.lockstep_shadows) + count(*) FROM pg_class"             \
    " WHERE relname LIKE 'lockstep\\_shadow\\_%'"
#define RECORDED_ROWS "SELECT row_count FROM lockstep.lockstep_shadows"

TestSuite(pg_load_ranges, .init = scene_enter, .fini = scene_leave);

/* Runs lockstep until it is killed at one crash point, and returns its log. */
static const char *killed_at(const char *point, const char *const *argv)
{
    const char *script = "grep -rhoP '(?<=CRASH_POINT\\(\")[^\"]+' --include='*.c'"
                         " --exclude-dir=build \"$0\" | grep -vxF \"$1\" >passed";
    struct process *search = process_start(ARGV("sh", "-c", script, scene_source(""), point));
    process_expect(process_wait(search), 0, __FILE__, __LINE__);
    setenv("TEST_CRASH_LOG", scene_path("passed"), 1);
    struct outcome outcome = process_wait(process_start(argv));
    unsetenv("TEST_CRASH_LOG");
    cr_assert(strstr(scene_read("passed"), point) != NULL, "%s: %s", point, outcome.err);
    return outcome.err;
}

#define LOAD_KILLED_AT(point, ...)                                                                 \
    killed_at(point, ARGV(process_lockstep_path(), "load", "--jobs", "1", __VA_ARGS__))

static const char accounts[] =
    "ALTER TABLE pgbench_accounts SET (fillfactor = 10),"
    " ADD note text, ADD twice int GENERATED ALWAYS AS (bid * 2) STORED, ADD CHECK (bid > 0);"
    "ALTER TABLE pgbench_accounts SET (toast.autovacuum_enabled = off);"
    "INSERT INTO pgbench_accounts SELECT n, 1, 0, '' FROM generate_series(1001, 56000) n;"
    "UPDATE pgbench_accounts SET note = (SELECT string_agg(md5(aid || '.' || n), '')"
    " FROM generate_series(1, 300) n) WHERE aid % 5000 = 0;"
    "CREATE INDEX by_branch ON pgbench_accounts (bid); COMMENT ON INDEX by_branch IS 'kept';"
    "ALTER TABLE pgbench_history ADD FOREIGN KEY (aid) REFERENCES pgbench_accounts;"
    "CREATE VIEW counted AS SELECT count(*) FROM pgbench_accounts;"
    "ALTER TABLE pgbench_accounts OWNER TO app, ENABLE ROW LEVEL SECURITY;"
    "GRANT SELECT ON pgbench_accounts TO clerk;"
    "CREATE POLICY few ON pgbench_accounts TO clerk USING (aid BETWEEN 1 AND 3);"
    "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; END';"
    "CREATE TRIGGER refuse BEFORE INSERT ON pgbench_accounts FOR EACH ROW WHEN (new.aid = 0)"
    " EXECUTE FUNCTION refuse()";

static void assert_refused(const char *url, const char *statement, const char *cause)
{
    struct error err = {0};
    struct sql *db = scene_connect(url);
    cr_assert_not(sql_script(db, statement, &err), "%s", statement);
    ASSERT_CONTAINS(err.message, cause);
    sql_close(db);
}

static void assert_accounts_are_intact(const char *target)
{
    scene_sql(target, "CREATE EXTENSION amcheck;"
                      "SELECT bt_index_parent_check(indexrelid, true) FROM pg_index, pg_class t"
                      " WHERE relname = 'pgbench_accounts' AND indrelid IN (t.oid, reltoastrelid)");
    scene_sql(
        target,
        "DO $$ BEGIN IF to_regproc('verify_heapam') IS NOT NULL THEN"
        " ASSERT NOT EXISTS (SELECT FROM verify_heapam('pgbench_accounts', check_toast => true));"
        " END IF; END $$");
    ASSERT_TEXT(scene_query(target, "SELECT (s.relname = 'pg_toast_' || t.oid)::text,"
                                    " s.relowner::regrole, s.reloptions, refobjid::regclass::text"
                                    " FROM pg_class t JOIN pg_class s ON s.oid = t.reltoastrelid"
                                    " JOIN pg_depend ON objid = s.oid"
                                    " WHERE t.relname = 'pgbench_accounts'"),
                "true|app|{autovacuum_enabled=off}|pgbench_accounts");
    ASSERT_TEXT(scene_query(target, "SELECT obj_description('by_branch'::regclass)"), "kept");
    assert_refused(target, "INSERT INTO pgbench_accounts VALUES (0, 1)", "no");
    assert_refused(target, "INSERT INTO pgbench_history (aid) VALUES (0)", "foreign key");
    assert_refused(target, "SET ROLE clerk; SELECT 1 / (count(*) - 3) FROM pgbench_accounts",
                   "division by zero");
}

Test(pg_load_ranges, a_killed_load_keeps_its_ranges_under_pgbench_and_a_crash_of_the_target)
{
    struct pgbench bench = pgbench_new();
    pgbench_create(&bench, "bank");
    const char *source = bench.source;
    const char *target = bench.target;
    scene_sql(source, "CREATE ROLE app; CREATE ROLE clerk");
    scene_sql(target, "CREATE ROLE app; CREATE ROLE clerk");
    scene_sql(source, accounts);
    pgbench_write(&bench);

    LOAD_KILLED_AT("shadow.opened", "bench");
    LOAD_KILLED_AT("shadow.range_copied", "bench");
    pg_server_crash(bench.target_server);
    pg_server_start(bench.target_server);
    cr_assert_gt(scene_query_int(target, RECORDED_ROWS), 5000);
    ASSERT_TEXT(scene_query(target, "TABLE counted"), "0");
    const char *first_xid = scene_query(target, "SELECT xmin::text FROM lockstep.lockstep_shadows");

    /* Rows go, change their keys, and leave their full pages for later ones. */
    scene_sql(source, "DELETE FROM pgbench_accounts WHERE aid BETWEEN 2001 AND 2100 OR aid > 55900;"
                      "UPDATE pgbench_accounts SET aid = -aid WHERE aid BETWEEN 3001 AND 3100;"
                      "UPDATE pgbench_accounts SET note = repeat('x', 1500) WHERE aid < 300");
    scene_sql(source, "VACUUM FREEZE pgbench_accounts");
    pgbench_await_writes(&bench, 50);
    ASSERT_CONTAINS(LOAD_KILLED_AT("shadow.range_copied", "bench"), "resuming table");
    pgbench_await_writes(&bench, 50);
    killed_at("shadow.swapped", ARGV(process_lockstep_path(), "load", "bench"));
    ASSERT_TEXT(scene_query(target, "TABLE counted"), "0");

    struct process *run = LOCKSTEP_START("run", "bench");
    pgbench_await_loaded();
    LOCKSTEP_OK("wait", "bench");
    pgbench_await_progress(&bench);
    pgbench_assert_equal(&bench);
    process_kill(run, SIGTERM);
    pg_server_crash(bench.target_server);
    pg_server_start(bench.target_server);
    pg_assert_equal(source, target, "pgbench_accounts");
    ASSERT_TEXT(scene_query(target, "TABLE counted"), "55800");
    cr_assert_gt(scene_query_int(target, scene_format("SELECT count(*) FROM pgbench_accounts"
                                                      " WHERE xmin = '%s'",
                                                      first_xid)),
                 5000, "the rows of the first range were written again");
    cr_assert_eq(scene_query_int(target, SHADOWS), 0);
    assert_accounts_are_intact(target);
}

static void create_shop(const char *source, const char *target, const char *schema)
{
    scene_sql(source, schema);
    LOCKSTEP_OK("group", "create", "shop", "--source", source, "--target", target);
    LOCKSTEP_OK("queue", "add", "all", "--group", "shop", "--tables", "*");
}

Test(pg_load_ranges, a_partitioned_table_with_no_key_resumes_and_runs_its_code_as_its_owner)
{
    const char *source, *target;
    pg_server_with_ends(&source, &target);
    create_shop(source, target,
                "CREATE ROLE app; CREATE FUNCTION is_unprivileged() RETURNS bool LANGUAGE plpgsql"
                " AS 'BEGIN RETURN current_database() = ''source'' OR current_user = ''app''; END';"
                "CREATE TABLE events (side int, n int, ok bool, body text"
                " CHECK (n <> 7 OR is_unprivileged())) PARTITION BY LIST (side);"
                "CREATE TABLE even PARTITION OF events FOR VALUES IN (0) WITH (fillfactor = 10);"
                "CREATE TABLE odd PARTITION OF events FOR VALUES IN (1) WITH (fillfactor = 10);"
                "INSERT INTO events SELECT i % 2, i / 8, true, repeat('a\"\\', 200)"
                " FROM generate_series(1, 9000) i;"
                "ALTER FUNCTION is_unprivileged OWNER TO app; ALTER TABLE events OWNER TO app;"
                "ALTER TABLE even OWNER TO app; ALTER TABLE odd OWNER TO app");
    LOAD_KILLED_AT("shadow.range_copied", "shop");
    int64_t finished = scene_query_int(target, RECORDED_ROWS);
    scene_sql(source, "DELETE FROM odd WHERE ctid = (SELECT min(ctid) FROM odd WHERE n = 7);"
                      "UPDATE odd SET ok = false WHERE n = 3;"
                      "UPDATE events SET side = 0 WHERE side = 1 AND n = 9");
    ASSERT_CONTAINS(LOCKSTEP_OK("load", "shop").err,
                    scene_format("events: %d rows are kept", (int)finished - 9));
    pg_assert_equal(source, target, "events");

    /* Between two ranges, a rewrite moves rows across their border. */
    struct process *load = LOCKSTEP_START("load", "shop", "--truncate", "--jobs", "1");
    AWAIT(strstr(process_err(load), "ranges") != NULL);
    scene_sql(source, "VACUUM FULL odd");
    process_wait(load);
    LOCKSTEP_OK("load", "shop");
    pg_assert_equal(source, target, "events");
    cr_assert_eq(scene_query_int(target, SHADOWS), 0);
}

#define ITEMS                                                                                      \
    "CREATE TYPE size AS ENUM ('s');"                                                              \
    "CREATE TABLE items (id int PRIMARY KEY, size size, body text) WITH (fillfactor = 10);"
#define FILL_ITEMS                                                                                 \
    "INSERT INTO items SELECT i, 's', repeat('x', 600) FROM generate_series(1, 8300) i"

Test(pg_load_ranges, ranges_of_other_files_or_columns_are_dropped_and_no_reader_sees_a_part)
{
    const char *source, *target;
    pg_server_with_ends(&source, &target);
    create_shop(source, target, ITEMS FILL_ITEMS);
    LOAD_KILLED_AT("shadow.range_copied", "shop");
    static const char *const changes[] = {
        "TRUNCATE items;" FILL_ITEMS,
        "VACUUM FULL items",
        "ALTER TYPE size RENAME VALUE 's' TO 'small'; ALTER TABLE items ADD more int DEFAULT 4",
    };
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        scene_sql(source, changes[i]);
        const char *log = LOAD_KILLED_AT("shadow.range_copied", "shop");
        cr_assert_null(strstr(log, "resuming"), "%s: %s", changes[i], log);
    }

    struct error err = {0};
    int64_t seen = 0;
    struct sql *reader = scene_connect(target);
    ASSERT_OK(sql_script(reader, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1", &err), err);
    ASSERT_CONTAINS(LOCKSTEP_OK("load", "shop").err, "and 0 have changed");
    ASSERT_OK(sql_query_int(reader, "SELECT count(*) FROM items", NULL, &seen, &err), err);
    cr_assert_eq(seen, 8300);
    sql_close(reader);
    pg_assert_equal(source, target, "items");

    scene_sql(target, "DELETE FROM items WHERE id > 5");
    LOAD_KILLED_AT("shadow.range_copied", "shop", "--truncate");
    LOAD_KILLED_AT("shadow.dropped", "shop", "--truncate");
    cr_assert_eq(scene_query_int(target, SHADOWS), 0);
    LOAD_KILLED_AT("shadow.opened", "shop");
    cr_assert_eq(scene_query_int(target, "SELECT count(*) FROM items"), 5);
    LOCKSTEP_EXITS(3, "failover", "shop", "--force");
    cr_assert_eq(scene_query_int(target, SHADOWS), 0);
}

Test(pg_load_ranges, exchanged_files_suit_open_sessions_and_a_crash_with_minimal_wal)
{
    const char *source = pg_server_url(pg_server_new(NULL), "source");
    struct pg_server *server = pg_server_new("wal_level = minimal\nmax_wal_senders = 0");
    const char *target = pg_server_url(server, "target");
    scene_sql(target,
              ITEMS "INSERT INTO items VALUES (1); ALTER TABLE items ADD more int DEFAULT 4");
    create_shop(
        source, target,
        ITEMS FILL_ITEMS
        ";ALTER TABLE items ADD more int DEFAULT 4;"
        "UPDATE items SET more = NULL WHERE id = 1; UPDATE items SET body ="
        " (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n) WHERE id = 2");
    struct error err = {0};
    int64_t seen = 0;
    struct sql *reader = scene_connect(target);
    const char *query = "SELECT max(length(body || '.')) FROM items WHERE id = 2";
    ASSERT_OK(sql_query_int(reader, query, NULL, &seen, &err), err);
    LOAD_KILLED_AT("shadow.range_copied", "shop", "--truncate");
    const char *file = scene_query(
        target, "SELECT pg_relation_filenode(shadow_name) FROM lockstep.lockstep_shadows");
    LOCKSTEP_OK("load", "shop");
    ASSERT_OK(sql_query_int(reader, query, NULL, &seen, &err), err);
    cr_assert_eq(seen, 9601);
    sql_close(reader);

    pg_server_crash(server);
    pg_server_start(server);
    ASSERT_TEXT(
        scene_query(target, "SELECT relfilenode, reltuples FROM pg_class WHERE relname = 'items'"),
        scene_format("%s|8300", file));
    scene_sql(target, "CREATE EXTENSION amcheck; SELECT bt_index_parent_check('items_pkey', true)");
    scene_sql(target, "VACUUM FREEZE items");
    pg_assert_equal(source, target, "items");
}

Test(pg_load_ranges, resumes_with_no_superuser_and_drops_the_ranges_of_a_table_that_is_ignored)
{
    const char *admin, *target_admin;
    struct pg_server *server = pg_server_with_ends(&admin, &target_admin);
    scene_sql(admin, "CREATE ROLE mover LOGIN REPLICATION; ALTER DATABASE source OWNER TO mover;"
                     "ALTER DATABASE target OWNER TO mover;"
                     "ALTER ROLE mover IN DATABASE target SET session_replication_role = replica");
    const char *prefix = scene_format("postgresql://mover@127.0.0.1:%d", pg_server_port(server));
    const char *source = scene_format("%s/source", prefix);
    const char *target = scene_format("%s/target", prefix);
    create_shop(
        source, target,
        "CREATE TABLE public.notes (id numeric(7, 2), body text, code char(4) DEFAULT 'a',"
        " PRIMARY KEY (id, code)) WITH (fillfactor = 10);"
        "CREATE TABLE public.other (id int PRIMARY KEY);"
        "INSERT INTO public.notes SELECT i, repeat('x', 600) FROM generate_series(1, 8300) i");
    LOAD_KILLED_AT("shadow.range_copied", "shop");
    scene_sql(source, "UPDATE public.notes SET body = 'new' WHERE id IN (1, 8000)");
    ASSERT_CONTAINS(LOCKSTEP_OK("load", "shop").err, "and 1 have changed");
    pg_assert_equal(admin, target_admin, "notes");

    LOAD_KILLED_AT("shadow.opened", "shop", "--tables", "notes", "--truncate");
    LOCKSTEP_OK("modify", "shop", "ignore_tables=notes");
    LOCKSTEP_OK("load", "shop");
    cr_assert_eq(scene_query_int(target_admin, SHADOWS), 0);
}

/* Whether any file of the server has the text, in a table or in its log. */
static bool has_text(struct pg_server *server, const char *text)
{
    scene_sql(pg_server_url(server, "target"), "CHECKPOINT");
    const char *folder = pg_server_directory(server);
    return process_wait(process_start(ARGV("grep", "-rqsF", text, folder))).code == 0;
}

Test(pg_load_ranges, ignored_columns_reach_neither_the_ranges_nor_the_table_across_a_resume)
{
    const char *source = pg_server_url(pg_server_new(NULL), "source");
    struct pg_server *server = pg_server_new(NULL);
    const char *target = pg_server_url(server, "target");
    create_shop(source, target,
                "CREATE TABLE people (tax text NOT NULL, id int PRIMARY KEY, phone text, body text,"
                " pin text NOT NULL DEFAULT 'none') WITH (fillfactor = 10);"
                "INSERT INTO people SELECT 'ZqSecret', i, 'ZqPhone', repeat('x', 600), 'ZqSecret'"
                " FROM generate_series(1, 8300) i");
    LOCKSTEP_OK("modify", "shop", "ignore_columns=people.tax,people.pin");
    LOAD_KILLED_AT("shadow.range_copied", "shop");
    cr_assert(has_text(server, "ZqPhone"));

    /* Ranges that have a column which is now ignored are not kept. */
    LOCKSTEP_OK("modify", "shop", "ignore_columns+=people.phone");
    cr_assert_null(strstr(LOAD_KILLED_AT("shadow.range_copied", "shop"), "resuming"));
    scene_sql(source,
              "UPDATE people SET tax = tax || '2' WHERE id = 1;"
              "UPDATE people SET body = 'new' WHERE id = 2; DELETE FROM people WHERE id = 3");
    int64_t finished = scene_query_int(target, RECORDED_ROWS);
    ASSERT_CONTAINS(LOCKSTEP_OK("load", "shop").err,
                    scene_format("people: %d rows are kept", (int)finished - 3));
    pg_assert_equal(source, target, "(SELECT id, body FROM people)");
    ASSERT_TEXT(scene_query(target, "SELECT DISTINCT tax, phone, pin FROM people"),
                "NULL|NULL|none");
    cr_assert_eq(scene_query_int(target, SHADOWS), 0);
    cr_assert_not(has_text(server, "ZqSecret"));
}
