/* Schema changes at a live PostgreSQL source, as docs/reference/ddl-off.md describes them. */
#include "tests/support/pg_server.h"
#include "tests/support/report.h"

#include <signal.h>
#include <string.h>

static const char *source;
static const char *target;
static struct process *run;

static void catch_up(void)
{
    LOCKSTEP_OK("wait", "shop", "--timeout", "60");
}

static void enter(void)
{
    scene_enter();
    pg_server_with_ends(&source, &target);
    scene_sql(source, "CREATE TABLE t_a (id int PRIMARY KEY, n int, s varchar(3));"
                      "CREATE TABLE t_log (n int); INSERT INTO t_log VALUES (1);"
                      "CREATE TABLE t_p (id int PRIMARY KEY) PARTITION BY LIST (id);"
                      "CREATE TABLE p1 PARTITION OF t_p FOR VALUES IN (1);"
                      "CREATE TABLE p2 PARTITION OF t_p FOR VALUES IN (2);"
                      "INSERT INTO t_a VALUES (1, 1, 'a'); INSERT INTO t_p VALUES (1), (2)");
    LOCKSTEP_OK("group", "create", "shop", "--source", source, "--target", target, "ddl=off");
    LOCKSTEP_OK("queue", "add", "q", "--group", "shop", "--tables", "t_*");
    run = LOCKSTEP_START("run", "shop");
    AWAIT(report_status_is("recoverable", "true"));
}

TestSuite(migration, .init = enter, .fini = scene_leave);

static bool status_says(const char *part)
{
    return strstr(LOCKSTEP("status").out, part) != NULL;
}

static void assert_in_step(const char *table)
{
    catch_up();
    pg_assert_equal(source, target, table);
}

/* A new table is reported by a look that began after everything before it. */
static void await_a_look(void)
{
    static int looks;
    for (int i = 0; i < 2; i++) {
        const char *name = scene_format("marker%d", ++looks);
        scene_sql(source, scene_format("CREATE TABLE %s ()", name));
        AWAIT(status_says(name));
        scene_sql(source, scene_format("DROP TABLE %s", name));
    }
}

static void fix_and_resume(const char *complaint, const char *fix)
{
    AWAIT(status_says("stopped at"));
    ASSERT_CONTAINS(LOCKSTEP("status").out, complaint);
    scene_sql(target, fix);
    LOCKSTEP_OK("modify", "q", "resume");
    assert_in_step("t_a");
}

Test(migration, columns_that_the_target_lacks_stop_the_queue)
{
    scene_sql(source, "ALTER TABLE t_a ADD note text; INSERT INTO t_a VALUES (2, 2, 'b', 'hi')");
    AWAIT(status_says("add it as text with the default"));
    ASSERT_TEXT(scene_query(target, "SELECT count(*) FROM t_a"), "1");
    fix_and_resume("lockstep modify q resume", "ALTER TABLE t_a ADD note text");

    scene_sql(source, "ALTER TABLE t_a RENAME n TO amount; UPDATE t_a SET amount = 7");
    fix_and_resume("amount", "ALTER TABLE t_a RENAME n TO amount");

    scene_sql(source, "ALTER TABLE t_a ALTER s TYPE varchar(9); UPDATE t_a SET s = 'longer'");
    fix_and_resume("cannot hold text that long", "ALTER TABLE t_a ALTER s TYPE varchar(9)");
    await_a_look();
    AWAIT(report_status_is("recoverable", "true"));
}

Test(migration, the_documented_order_needs_no_stop)
{
    scene_sql(target, "ALTER TABLE t_a ADD flag int DEFAULT 5");
    scene_sql(source, "INSERT INTO t_a VALUES (2, 2, 'b')");
    scene_sql(source,
              "ALTER TABLE t_a ADD flag int DEFAULT 5; INSERT INTO t_a VALUES (3, 3, 'c', 6)");
    assert_in_step("t_a");

    scene_sql(source, "ALTER TABLE t_a DROP n; INSERT INTO t_a VALUES (4); UPDATE t_a SET s = 'z';"
                      "UPDATE t_log SET n = 2; TRUNCATE t_p");
    scene_sql(source, "VACUUM FULL t_a, t_log");
    assert_in_step("t_log");
    ASSERT_TEXT(scene_query(target, "SELECT n, s FROM t_a ORDER BY id"), "1|z\n2|z\n3|z\nNULL|z");
    AWAIT(status_says("only the target has column n of t_a"));
    scene_sql(target, "ALTER TABLE t_a DROP n");
    await_a_look();
    ASSERT_TEXT(report_status("recoverable"), "true");
}

Test(migration, reloading_a_table_clears_only_its_own_divergence)
{
    scene_sql(source, "ALTER TABLE t_a ALTER n TYPE bigint USING n * 100; DROP TABLE p1");
    AWAIT(status_says("column n was altered"));
    LOCKSTEP_EXITS(3, "status", "--check");
    LOCKSTEP_EXITS(3, "failover", "shop", "--dry-run");

    scene_sql(target, "ALTER TABLE t_a ALTER n TYPE bigint");
    LOCKSTEP_OK("load", "shop", "--tables", "t_a", "--truncate");
    assert_in_step("t_a");
    AWAIT(status_says("partition public.p1 was dropped"));
    LOCKSTEP_OK("load", "shop", "--tables", "t_p", "--truncate");
    assert_in_step("t_p");
    await_a_look();
    ASSERT_TEXT(report_status("recoverable"), "true");
}

Test(migration, a_change_while_capture_is_stopped_is_found_and_can_be_trusted)
{
    process_kill(run, SIGTERM);
    scene_sql(source, "DROP TABLE p1");
    LOCKSTEP_START("run", "shop");
    AWAIT(status_says("partition public.p1 was dropped"));
    scene_sql(target, "DROP TABLE p1");
    LOCKSTEP_OK("modify", "shop", "trust");
    await_a_look();
    ASSERT_TEXT(report_status("recoverable"), "true");

    scene_sql(source, "DROP TABLE t_log");
    AWAIT(status_says("table t_log: it was dropped"));
    LOCKSTEP_OK("load", "shop", "--truncate");
    assert_in_step("t_p");
    await_a_look();
    ASSERT_TEXT(report_status("recoverable"), "true");
}

static void await_difference(const char *named)
{
    AWAIT(status_says(named));
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "status", "--check").err, named);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "shop", "--dry-run").err, named);
}

Test(migration, a_new_table_or_partition_is_a_difference_until_the_target_has_it)
{
    const char *partition = "CREATE TABLE p3 PARTITION OF t_p FOR VALUES IN (3)";
    scene_sql(source, scene_format("CREATE TABLE t_new AS SELECT 1 n; %s", partition));
    await_difference("the target lacks partition p3 of t_p");
    scene_sql(target, scene_format("CREATE TABLE t_new (n int); %s", partition));
    await_difference("table t_new is not replicated until you run: lockstep load shop");

    LOCKSTEP_OK("load", "shop");
    scene_sql(source, "INSERT INTO t_p VALUES (3); UPDATE t_new SET n = 2");
    assert_in_step("t_new");
    assert_in_step("t_p");
    LOCKSTEP_OK("status", "--check");
}

Test(migration, dropping_the_group_leaves_the_source_as_it_was)
{
    process_kill(run, SIGTERM);
    LOCKSTEP_OK("group", "drop", "shop");
    ASSERT_TEXT(scene_query(source, "SELECT (SELECT count(*) FROM pg_replication_slots),"
                                    " (SELECT count(*) FROM pg_publication), relreplident"
                                    " FROM pg_class WHERE relname = 't_log'"),
                "0|0|d");
}

Test(migration, a_failover_is_refused_until_the_target_has_what_the_lost_source_had)
{
    static const char change[] = "ALTER TABLE t_a ADD tier int DEFAULT 3";
    scene_sql(source, scene_format("%s; CREATE VIEW v AS SELECT 1", change));
    await_difference("the target lacks column tier of t_a; the target lacks view v");
    AWAIT(strstr(process_err(run), "the target lacks view v") != NULL);
    process_kill(run, SIGTERM);
    scene_sql(target, "ALTER DATABASE source ALLOW_CONNECTIONS false");

    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "shop").err, "lacks column tier of t_a");
    ASSERT_CONTAINS(LOCKSTEP("check", "shop").out, "the target lacks view v");
    scene_sql(target, change);
    await_difference("the schemas differ: the target lacks view v");
    LOCKSTEP_OK("modify", "shop", "ignore_objects=view:v");
    LOCKSTEP_OK("failover", "shop");
    ASSERT_TEXT(scene_query(target, "SELECT * FROM t_a"), "1|1|a|3");

    scene_sql(target, "ALTER TABLE t_a DROP tier");
    LOCKSTEP_OK("failover", "shop");
}

Test(migration, check_verify_and_switchover_look_at_the_source_themselves)
{
    process_kill(run, SIGTERM);
    scene_sql(source, "CREATE INDEX by_n ON t_a (n)");
    ASSERT_CONTAINS(LOCKSTEP("check", "shop").out, "the target lacks index by_n of t_a");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "switchover", "shop").err, "lacks index by_n of t_a");
    LOCKSTEP_START("run", "shop");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "verify", "shop").out, "schema: the target lacks index by_n");
    LOCKSTEP_OK("verify", "shop", "--tables", "t_log");
    scene_sql(target, "CREATE INDEX by_n ON t_a (n); CREATE INDEX ON t_a (s)");
    LOCKSTEP_OK("verify", "shop");
    LOCKSTEP_OK("status", "--check");
}

/* The default is a mistake that the schemas no longer show, once it has been put right. */
Test(migration, a_difference_that_verify_finds_stands_until_the_rows_are_mended)
{
    scene_sql(target, "ALTER TABLE t_a ADD tier int; ALTER TABLE t_a ALTER tier SET DEFAULT 3");
    scene_sql(source, "ALTER TABLE t_a ADD tier int DEFAULT 3");
    scene_sql(target, "UPDATE t_log SET n = 9");
    LOCKSTEP_EXITS(3, "verify", "shop");
    await_difference("verify found rows that differ in table t_log");
    LOCKSTEP_OK("load", "shop", "--tables", "t_log", "--truncate");
    await_difference(
        "rows that differ in table t_a; repair them with: lockstep verify shop --repair");
    LOCKSTEP_OK("verify", "shop", "--repair");
    assert_in_step("t_a");
    assert_in_step("t_log");
    LOCKSTEP_OK("status", "--check");
}

Test(migration, verify_compares_generated_columns)
{
    static const char create[] = "CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS "
                                 "'SELECT $1 * %d'; ALTER TABLE t_a ADD g int GENERATED ALWAYS AS "
                                 "(f(n)) STORED";
    scene_sql(target, scene_format(create, 3));
    scene_sql(source, scene_format(create, 2));
    scene_sql(target, "CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS "
                      "'SELECT $1 * 2'");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "verify", "shop").out, "changed  {\"id\":1}  in g");
    LOCKSTEP_OK("verify", "shop", "--repair");
    assert_in_step("t_a");
}

Test(migration, a_schema_that_cannot_be_read_is_not_called_consistent)
{
    scene_sql(target, "CREATE VIEW v AS TABLE t_log");
    struct process *holder = process_start(ARGV(pg_server_program("psql"), source));
    process_send(holder, "CREATE VIEW v AS TABLE t_log; BEGIN; LOCK t_log;\n");
    AWAIT(strstr(process_out(holder), "LOCK TABLE") != NULL);
    scene_sql(source, "CREATE SCHEMA later");
    await_difference("capture has been unable to read it");
    process_wait(holder);
    await_difference("the target lacks schema later");
    cr_assert(!status_says("unable to read"));
}

Test(migration, a_group_without_stored_facts_is_not_audited_yet)
{
    process_kill(run, SIGTERM);
    scene_sql("lockstep.db", "DELETE FROM source_facts");
    ASSERT_CONTAINS(LOCKSTEP("status").out, "not audited yet");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "shop").err, "schema has not been read yet");
    LOCKSTEP_START("run", "shop");
    AWAIT(!status_says("not audited yet"));
}
