#include "db/sqlite.h"
#include "sources/source.h"
#include "tests/support/pgbench.h"
#include "tests/support/report.h"

#include <signal.h>
#include <string.h>

TestSuite(switchover, .init = scene_enter, .fini = scene_leave);

#define SWITCH(code, ...) LOCKSTEP_EXITS(code, "switchover", "--quiet-for", "0.1", __VA_ARGS__)
#define ROWS "SELECT group_concat(id || v) FROM t UNION ALL SELECT group_concat(note) FROM log"
#define LEFT_BEHIND                                                                                \
    "SELECT slot_name FROM pg_replication_slots UNION ALL SELECT pubname FROM pg_publication"

#define IS_READ_ONLY "SHOW default_transaction_read_only"

static const char *control(const char *query)
{
    return scene_query("lockstep.db", query);
}

static void assert_replicating(void)
{
    ASSERT_TEXT(control("SELECT mcgname, phase, diverged FROM mcgparms"), "g|open|NULL");
}

static void declare(const char *source, const char *target)
{
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, "heartbeat_ms=20",
                "lock_timeout_ms=500", "ignore_tables=unrelated*");
    LOCKSTEP_OK("queue", "add", "a", "--group", "g", "--tables", "t", "agents=2");
    LOCKSTEP_OK("queue", "add", "b", "--group", "g", "--tables", "l*");
}

static void arrange_sqlite(void)
{
    const char *schema = "CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, v);"
                         "CREATE TABLE log (note)";
    scene_sql("one.db", schema);
    scene_sql("two.db", schema);
    scene_sql("one.db", "INSERT INTO t (v) VALUES ('a'); INSERT INTO log VALUES ('x')");
    declare("one.db", "two.db");
    LOCKSTEP_OK("load", "g");
}

static void catch_up(const char *group)
{
    struct process *run = LOCKSTEP_START("run", group);
    LOCKSTEP_OK("wait", group, "--timeout", "50");
    process_kill(run, SIGTERM);
}

Test(switchover, sqlite_goes_there_and_back_with_nothing_running)
{
    arrange_sqlite();
    scene_sql("one.db", "INSERT INTO t (v) VALUES ('b'), ('gone'); DELETE FROM t WHERE id = 3");
    const char *report = SWITCH(0, "g", "--reverse", "back", "--json").out;
    ASSERT_FIELD(report, "switched_over", "true");
    ASSERT_FIELD(SWITCH(0, "g", "--reverse", "back", "--json").out, "lsn",
                 report_field(report, "lsn"));
    SWITCH(2, "g", "--reverse", "other");
    ASSERT_TEXT(control("SELECT value FROM settings WHERE name = 'back_a'"), "2");
    ASSERT_TEXT(scene_query("one.db", "SELECT name FROM sqlite_schema WHERE type = 'trigger' AND "
                                      "name NOT GLOB 'lockstep_fence_*'"),
                "");
    struct error err = {0};
    struct sql *late = sqlite_open("one.db", SQLITE_MODE_WRITE, 1000, &err);
    cr_assert(late != NULL && !sql_script(late, "DELETE FROM log", &err));
    ASSERT_CONTAINS(err.message, "fenced");
    sql_close(late);

    scene_sql("two.db", "INSERT INTO t (v) VALUES ('c'); INSERT INTO log VALUES ('x')");
    ASSERT_CONTAINS(SWITCH(2, "back", "--reverse", "g").err, "group drop g");
    LOCKSTEP_OK("group", "drop", "g");
    ASSERT_TEXT(
        scene_query("two.db", "SELECT name FROM sqlite_schema WHERE name = 'lockstep_progress'"),
        "");
    SWITCH(0, "back", "--reverse", "g");
    ASSERT_TEXT(control("SELECT recvq FROM recvqueues WHERE mcgname = 'g' ORDER BY 1"), "a\nb");
    scene_sql("one.db", "INSERT INTO t (v) VALUES ('d')");
    catch_up("g");
    ASSERT_TEXT(scene_query("one.db", ROWS), "1a,2b,4c,5d\nx,x");
    ASSERT_TEXT(scene_query("two.db", ROWS), "1a,2b,4c,5d\nx,x");

    LOCKSTEP_OK("failover", "g");
    scene_sql("two.db", "DELETE FROM log");
}

#define ROUTES(group)                                                                              \
    "SELECT recvq || ' ' || pattern FROM recvqueues LEFT JOIN routes USING (recvq)"                \
    " WHERE mcgname = '" group "' AND pattern NOT NULL ORDER BY 1"

/* Each update needs the one before it, so the rows show a change that is lost or out of turn. */
static void write_row(const char *database, const char *mark)
{
    scene_sql(database, scene_format("UPDATE t SET v = v || '%s'; INSERT INTO t (v) VALUES ('%s');"
                                     "INSERT INTO log VALUES ('%s')",
                                     mark, mark, mark));
}

/* Leaves the table's earlier change unapplied on its old queue, and a later one at the source. */
static void begin_move(const char *group, const char *source_db, const char *queue,
                       const char *change)
{
    struct process *run = LOCKSTEP_START("run", group);
    LOCKSTEP_OK("wait", group, "--timeout", "50");
    LOCKSTEP_OK("modify", group, "pause");
    const char *giver =
        control(scene_format("SELECT recvq FROM routes JOIN recvqueues USING (recvq)"
                             " WHERE mcgname = '%s' AND pattern = 't'",
                             group));
    write_row(source_db, "p");
    AWAIT(strstr(LOCKSTEP_OK("browse", giver).out, "\"p\"") != NULL);
    LOCKSTEP_OK("modify", queue, change);
    process_kill(run, SIGKILL);
    write_row(source_db, "q");
}

Test(switchover, tables_that_are_still_moving_go_there_and_back)
{
    arrange_sqlite();
    scene_sql("one.db", "CREATE TABLE unrelated_here (n)");
    LOCKSTEP_OK("modify", "g", "mode=received", "ignore_tables+=unrelated_here");
    begin_move("g", "one.db", "b", "tables+=t");
    ASSERT_CONTAINS(SWITCH(3, "g", "--reverse", "back").err, "paused");
    LOCKSTEP_OK("modify", "g", "resume");
    SWITCH(0, "g", "--reverse", "back");
    ASSERT_TEXT(control(ROUTES("back")), "back_b l*\nback_b t");
    ASSERT_TEXT(scene_query("two.db", ROWS), "1apq,2pq,3q\nx,p,q");
    LOCKSTEP_EXITS(1, "modify", "a", "tables+=t");

    LOCKSTEP_OK("group", "drop", "g");
    begin_move("back", "two.db", "back_a", "tables+=t");
    LOCKSTEP_OK("queue", "add", "c", "--group", "back", "--tables", "log");
    LOCKSTEP_OK("modify", "back", "resume");
    SWITCH(0, "back", "--reverse", "g");
    ASSERT_TEXT(control(ROUTES("g")), "a t\nb l*\ng_c log");
    write_row("one.db", "r");
    catch_up("g");
    LOCKSTEP_OK("failover", "g");
    ASSERT_TEXT(scene_query("two.db", ROWS), "1apqpqr,2pqpqr,3qpqr,4pqr,5qr,6r\nx,p,q,p,q,r");
    ASSERT_TEXT(scene_query("one.db", ROWS), scene_query("two.db", ROWS));
}

Test(switchover, a_group_that_is_not_ready_is_refused)
{
    arrange_sqlite();
    LOCKSTEP_OK("modify", "g", "ignore_columns=t.v");
    ASSERT_CONTAINS(SWITCH(3, "g", "--reverse", "back").err, "without --reverse");
    assert_replicating();
    ASSERT_TEXT(scene_query("one.db", "SELECT name FROM sqlite_schema WHERE name GLOB '*fence*'"),
                "");
    LOCKSTEP_OK("modify", "a", "pause");
    ASSERT_CONTAINS(SWITCH(3, "g").err, "paused");
    LOCKSTEP_OK("modify", "g", "resume", "applyupto=999999999999");
    ASSERT_CONTAINS(SWITCH(3, "g").err, "applyupto");
    LOCKSTEP_OK("modify", "g", "applyupto=none");
    LOCKSTEP_OK("modify", "g", "ddl=off");
    catch_up("g");
    scene_sql("one.db", "CREATE TABLE later (id INTEGER PRIMARY KEY)");
    ASSERT_CONTAINS(SWITCH(3, "g").err, "table later");
    scene_sql("one.db", "DROP TABLE later");
    struct error err = {0};
    struct sql *writer = sqlite_open("one.db", SQLITE_MODE_WRITE, 1000, &err);
    ASSERT_OK(writer != NULL && sql_script(writer, "BEGIN; DELETE FROM log", &err), err);
    ASSERT_CONTAINS(SWITCH(3, "g").err, "open transaction");
    sql_close(writer);
    LOCKSTEP_OK("group", "create", "back_a", "--target", "other.db");
    ASSERT_CONTAINS(SWITCH(2, "g", "--reverse", "back").err, "back_a already exists");
    LOCKSTEP_OK("group", "drop", "back_a");
    assert_replicating();
    catch_up("g");
    LOCKSTEP_OK("failover", "g");
    ASSERT_CONTAINS(SWITCH(3, "g").err, "already closed");
    LOCKSTEP_OK("modify", "g", "reopen");
    ASSERT_CONTAINS(SWITCH(3, "g").err, "diverged");
}

static struct process *open_transaction(const char *url, const char *statement)
{
    struct process *psql = process_start(ARGV(pg_server_program("psql"), "-XAt", url));
    process_send(psql, scene_format("BEGIN; %s; SELECT 'is open';\n", statement));
    AWAIT(strstr(process_out(psql), "is open") != NULL);
    return psql;
}

static const char *source;
static const char *target;

static void arrange_postgres(const char *target_config)
{
    source = pg_server_url(pg_server_new("max_prepared_transactions = 2"), "app");
    target = pg_server_url(pg_server_new(target_config), "app");
    scene_sql(source,
              "CREATE TABLE t (id serial PRIMARY KEY, v text); CREATE TABLE log (note text);"
              "INSERT INTO t (v) VALUES ('a'); SELECT setval('t_id_seq', 41);"
              "CREATE SEQUENCE \"Down\" INCREMENT -5; SELECT nextval('\"Down\"')");
    declare(source, target);
    LOCKSTEP_OK("load", "g");
}

Test(switchover, only_writes_to_replicated_tables_count)
{
    arrange_postgres("wal_level = replica");
    ASSERT_CONTAINS(SWITCH(3, "g", "--reverse", "back").err, "wal_level");
    struct process *psql = open_transaction(source, "INSERT INTO log VALUES ('late')");
    ASSERT_CONTAINS(SWITCH(3, "g").err, "open transaction that writes to table log");
    process_send(psql, "PREPARE TRANSACTION 'two phase';\n");
    process_wait(psql);
    ASSERT_CONTAINS(SWITCH(3, "g").err, "prepared transaction 'two phase'");
    assert_replicating();
    scene_sql(source, "COMMIT PREPARED 'two phase'");

    scene_sql(source, "CREATE TABLE unrelated (n int)");
    scene_write("noise.sql", "INSERT INTO unrelated VALUES (1);\n");
    process_start(ARGV(pg_server_program("pgbench"), "-n", "-f", "noise.sql", "-R", "200", "-T",
                       "600", source));
    AWAIT(scene_query_int(source, "SELECT count(*) FROM unrelated") > 0);
    scene_sql(target, "DROP SEQUENCE IF EXISTS \"Down\"; CREATE SEQUENCE \"Down\" INCREMENT -5");
    SWITCH(0, "g", "--no-fence");
    scene_sql(source, "INSERT INTO unrelated VALUES (2)");
    cr_assert_eq(scene_query_int(target, "SELECT nextval('\"Down\"')"), -6);
    ASSERT_TEXT(scene_query(target, "SELECT note, nextval('t_id_seq') FROM log"), "late|42");
    AWAIT(*scene_query(source, LEFT_BEHIND) == '\0');
}

/* The new source waits for open transactions, which holds a switchover that has failed over. */
static struct process *start_and_hold(struct process **blocker)
{
    *blocker = open_transaction(target, "SELECT txid_current()");
    struct process *command =
        LOCKSTEP_START("switchover", "g", "--quiet-for", "0.1", "--reverse", "back");
    AWAIT(strstr(process_err(command), "waiting at the source for the end of") != NULL ||
          !process_running(command));
    cr_assert(process_running(command), "%s", process_err(command));
    return command;
}

Test(switchover, a_write_that_slips_in_is_kept_and_a_kill_is_repeated)
{
    arrange_postgres(NULL);
    struct process *run = LOCKSTEP_START("run", "g");
    struct process *blocker = NULL;
    struct process *command = start_and_hold(&blocker);
    ASSERT_TEXT(scene_query(source, IS_READ_ONLY), "on");
    scene_sql(source, "BEGIN READ WRITE; INSERT INTO log VALUES ('slipped'); COMMIT");
    process_wait(blocker);
    ASSERT_CONTAINS(process_expect(process_wait(command), 3, __FILE__, __LINE__).err,
                    "WERE WRITTEN");
    ASSERT_TEXT(scene_query(source, IS_READ_ONLY), "off");
    assert_replicating();
    ASSERT_TEXT(scene_query(target, LEFT_BEHIND), "");
    AWAIT(scene_query_int(target, "SELECT count(*) FROM log") == 1);
    process_kill(run, SIGTERM);

    process_kill(start_and_hold(&blocker), SIGKILL);
    process_wait(blocker);
    SWITCH(0, "g", "--reverse", "back");
    scene_sql(target, "INSERT INTO log VALUES ('new')");
    catch_up("back");
    ASSERT_TEXT(scene_query(source, "SELECT note FROM log ORDER BY 1"), "new\nslipped");
    pg_assert_equal(source, target, "log");
}

Test(switchover, the_fence_ends_sessions_and_needs_the_right_to)
{
    arrange_postgres(NULL);
    scene_sql(source, "CREATE ROLE mover LOGIN");
    struct url url = {0};
    struct error err = {0};
    const char *as_mover = scene_format("%s?user=mover", source);
    ASSERT_OK(url_resolve(as_mover, NULL, &url, &err), err);
    cr_assert_not(source_fence(&url, WRITE_FENCE_CHECK, 1000, &err));
    ASSERT_CONTAINS(err.message, "only the owner");
    url_free(&url);

    struct process *reader = open_transaction(source, "SELECT 1");
    ASSERT_CONTAINS(SWITCH(0, "g").out, "lockstep unfence");
    process_send(reader, "INSERT INTO log VALUES ('late'); COMMIT;\n");
    cr_assert_neq(process_wait(reader).code, 0);
    ASSERT_TEXT(scene_query(source, IS_READ_ONLY), "on");
    LOCKSTEP_OK("group", "drop", "g");
    ASSERT_TEXT(scene_query(target, "SELECT to_regnamespace('lockstep')"), "NULL");
    LOCKSTEP_OK("unfence", source);
    scene_sql(source, "INSERT INTO log VALUES ('open'); ALTER DATABASE app SET "
                      "default_transaction_read_only = on");
    ASSERT_CONTAINS(LOCKSTEP_OK("unfence", source).err, "stays read-only");
    ASSERT_TEXT(scene_query(source, IS_READ_ONLY), "on");
}

static void write_and_switch(struct pgbench *bench, const char *group, const char *reverse,
                             const char *taker)
{
    struct process *run = LOCKSTEP_START("run", group);
    pgbench_await_writes(bench, 100);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "switchover", group, "--reverse", reverse).err,
                    "still being written");
    LOCKSTEP_OK("modify", taker, "tables+=pgbench_branches");
    pgbench_await_writes(bench, 100);
    pgbench_stop_writing(bench);
    int64_t rows = pgbench_sums(bench->source).history_rows;
    struct process *blocker = open_transaction(bench->target, "SELECT txid_current()");
    struct process *command =
        LOCKSTEP_START("switchover", group, "--quiet-for", "0.1", "--reverse", reverse);
    AWAIT(strstr(process_err(command), "waiting at the source for the end of") != NULL ||
          !process_running(command));
    cr_assert(process_running(command), "%s", process_err(command));
    process_kill(command, SIGKILL);
    process_wait(blocker);
    SWITCH(0, group, "--reverse", reverse);
    cr_assert_eq(pgbench_sums(bench->target).history_rows, rows);
    pgbench_assert_balanced(bench->target);
    AWAIT(*scene_query(bench->source, LEFT_BEHIND) == '\0');
    process_kill(run, SIGTERM);
    LOCKSTEP_OK("group", "drop", group);
    ASSERT_TEXT(scene_query(bench->target, "SELECT to_regclass('lockstep.lockstep_format')"),
                "NULL");
    const char *old_source = bench->source;
    bench->source = bench->target;
    bench->target = old_source;
}

Test(switchover, pgbench_goes_there_and_back_and_loses_no_row)
{
    struct pgbench bench = pgbench_new();
    pgbench_create(&bench, "bench");
    LOCKSTEP_OK("modify", "bench", "heartbeat_ms=20", "stall_alert_ms=45000");
    LOCKSTEP_OK("modify", "tellers", "agents=2");
    LOCKSTEP_OK("queue", "add", "bench_spare", "--group", "bench", "--tables", "spare*");
    LOCKSTEP_OK("load", "bench");
    const char *definition =
        "SELECT mcgname, recvq, store, pattern FROM recvqueues JOIN routes USING (recvq) UNION ALL "
        "SELECT name, key, value, '' FROM settings ORDER BY 1, 2, 3, 4";
    const char *before = control(definition);
    write_and_switch(&bench, "bench", "back", "history");
    write_and_switch(&bench, "back", "bench", "back_branches");
    ASSERT_TEXT(control(definition), before);
    LOCKSTEP_START("run", "bench");
    pgbench_await_writes(&bench, 100);
    pgbench_assert_equal(&bench);
}
