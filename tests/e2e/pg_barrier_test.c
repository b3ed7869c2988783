/* Transactions with schema changes, between capture and the target. */
#include "tests/support/pg_server.h"
#include "tests/support/report.h"
#include "tests/support/serving.h"

#include <signal.h>
#include <string.h>

TestSuite(barrier, .init = scene_enter, .fini = scene_leave);

static const char *source;
static const char *target;

static void set_up(const char *mode)
{
    pg_server_with_ends(&source, &target);
    scene_sql(source,
              "CREATE TABLE a (id int PRIMARY KEY, v text); CREATE TABLE b (LIKE a INCLUDING ALL);"
              "CREATE TABLE c (LIKE a INCLUDING ALL); CREATE TABLE skip_me (LIKE a INCLUDING ALL);"
              "INSERT INTO a VALUES (1, 'a'); INSERT INTO b VALUES (1, 'b');"
              "INSERT INTO c VALUES (1, 'c'); INSERT INTO skip_me VALUES (1, 's')");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, mode,
                "ignore_tables=skip_*", "heartbeat_ms=100");
    LOCKSTEP_OK("queue", "add", "qa", "--group", "g", "--tables", "a");
    LOCKSTEP_OK("queue", "add", "qb", "--group", "g", "--tables", "b,log_*");
    LOCKSTEP_OK("queue", "add", "qc", "--group", "g", "--tables", "c");
    LOCKSTEP_OK("load", "g");
}

static void catch_up(void)
{
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
}

static const char *control_says(const char *query)
{
    return scene_query("lockstep.db", query);
}

static const char *routes(void)
{
    return control_says("SELECT group_concat(recvq || ':' || pattern, ' ')"
                        " FROM (SELECT * FROM routes ORDER BY recvq, pattern)");
}

static bool status_says(const char *path, const char *part)
{
    return strstr(report_status(path), part) != NULL;
}

/* The first has rows before its statement that are too many to take back. */
static void migrate(void)
{
    scene_sql(source,
              "BEGIN; INSERT INTO b SELECT g, repeat('x', 500) FROM generate_series(2, 10000) g;"
              " ALTER TABLE b ADD n int; UPDATE b SET n = id WHERE id < 5; COMMIT");
    scene_sql(source,
              "BEGIN; UPDATE c SET v = 'was c'; ALTER TABLE b RENAME TO t;"
              " ALTER TABLE c RENAME TO b; ALTER TABLE t RENAME TO c;"
              " INSERT INTO b VALUES (2, 'in b'); CREATE TABLE log_1 (LIKE a INCLUDING ALL);"
              " CREATE TABLE stray (LIKE a INCLUDING ALL); INSERT INTO stray VALUES (1); COMMIT");
    scene_sql(source, "ALTER TABLE a RENAME TO log_a");
    scene_sql(
        source,
        "INSERT INTO log_a VALUES (2); INSERT INTO log_1 VALUES (1); UPDATE b SET v = v || '!';"
        " DELETE FROM c WHERE id > 9; INSERT INTO stray VALUES (2)");
}

static void assert_migrated(void)
{
    catch_up();
    for (const char *const *table = ARGV("log_a", "b", "c", "log_1", "stray"); *table; table++) {
        pg_assert_equal(source, target, *table);
    }
    ASSERT_TEXT(routes(), "qa:a qa:log_a qa:stray qb:c qb:log_* qc:b");
    const char *tables = "b\nc\nlog_1\nlog_a\nstray";
    ASSERT_TEXT(control_says("SELECT table_name FROM source_tables WHERE loaded = 1 ORDER BY 1"),
                tables);
    ASSERT_TEXT(scene_query(target,
                            "SELECT table_name FROM lockstep.lockstep_copies"
                            " WHERE table_name NOT LIKE 'pg%' ORDER BY table_name COLLATE \"C\""),
                tables);
}

Test(barrier, rule_13_tables_keep_their_queues_and_every_queue_is_waited_for)
{
    set_up("mode=received");
    LOCKSTEP_OK("modify", "qc", "sync=off", "pause");
    LOCKSTEP_START("run", "g");
    migrate();
    AWAIT(status_says("queues.0.detail", "waits for queue qc: it is paused"));
    AWAIT(status_says("queues.1.detail", "waits for queue qc"));
    ASSERT_TEXT(scene_query(target, "SELECT * FROM b"), "1|b");
    ASSERT_CONTAINS(LOCKSTEP_OK("browse", "qa").out,
                    "{\"op\":\"ddl\",\"statement\":\"ALTER TABLE b ADD n int\"");
    LOCKSTEP_OK("modify", "qc", "resume", "sync=on");
    assert_migrated();
    AWAIT(report_status_is("verdict", "consistent"));

    scene_sql(source, "ALTER TABLE skip_me RENAME TO log_2");
    AWAIT(status_says("reason", "table log_2 has taken over the rows of skip_me"));
}

Test(barrier, routes_change_only_when_the_capture_of_every_queue_has_come_that_far)
{
    set_up("mode=atomic");
    for (const char *const *queue = ARGV("qa", "qb", "qc"); *queue; queue++) {
        LOCKSTEP_START("apply", *queue);
    }
    struct process *first = LOCKSTEP_START("capture", "qa");
    LOCKSTEP_START("capture", "qb");
    scene_sql(source, "UPDATE c SET v = 'early'; INSERT INTO c VALUES (7)");
    migrate();
    AWAIT(strstr(process_err(first), "waits for the capture of queue") != NULL);
    ASSERT_TEXT(routes(), "qa:a qb:b qb:log_* qc:c");
    LOCKSTEP_START("capture", "qc");
    assert_migrated();
}

#ifdef LOCKSTEP_WITH_CHANNELS
Test(barrier, a_channel_carries_barriers_and_their_routes)
{
    set_up("mode=atomic");
    LOCKSTEP_START("run", "g", "--no-capture");
    struct serving serving = serving_start_channels();
    LOCKSTEP_START("capture", "g", SERVING_TO(serving.url), "--source", source);
    migrate();
    assert_migrated();
}
#endif

/* A row that only the target has makes the statement fail there. Returns the queue's hint. */
static const char *stop_at_constraint(const char *name)
{
    scene_sql(target, scene_format("INSERT INTO c VALUES (-1, '%s')", name));
    scene_sql(source, scene_format("INSERT INTO b SELECT max(id) + 1, 'before %s' FROM b", name));
    scene_sql(source, scene_format("BEGIN; UPDATE b SET v = '%s' WHERE id = 1;"
                                   " ALTER TABLE c ADD CONSTRAINT %s CHECK (v <> '%s'); COMMIT",
                                   name, name, name));
    AWAIT(report_status_is("queues.0.state", "stopped"));
    ASSERT_CONTAINS(report_status("queues.0.last_error"),
                    scene_format("replaying ALTER TABLE c ADD CONSTRAINT %s", name));
    ASSERT_CONTAINS(report_status("queues.0.last_error"), "is violated by some row");
    ASSERT_TEXT(scene_query(target, scene_format("SELECT v FROM b WHERE v LIKE '%%%s'", name)),
                scene_format("before %s", name));
    return report_status("queues.0.last_hint");
}

/* Runs the command in the hint that follows `lead`. */
static struct outcome follow(const char *hint, const char *lead)
{
    ASSERT_CONTAINS(hint, lead);
    const char *command = strstr(hint, lead) + strlen(lead) + strlen("lockstep ");
    const char *script = scene_format("\"$0\" %.*s", (int)strcspn(command, ";"), command);
    return process_wait(process_start(ARGV("sh", "-c", script, process_lockstep_path())));
}

Test(barrier, a_statement_that_fails_can_be_mended_or_skipped_or_failed_over_before)
{
    set_up("mode=atomic");
    struct process *run = LOCKSTEP_START("run", "g");
    const char *hint = stop_at_constraint("mended");
    scene_sql(target, "DELETE FROM c WHERE id < 0");
    cr_assert_eq(follow(hint, "then run: ").code, 0);
    catch_up();
    pg_assert_equal(source, target, "b");

    LOCKSTEP_OK("modify", "g", "mode=received");
    hint = stop_at_constraint("skipped");
    cr_assert_eq(follow(hint, "skip the whole transaction with: ").code, 0);
    catch_up();
    ASSERT_CONTAINS(report_status("reason"), "a transaction was skipped");
    scene_sql(
        target,
        "DELETE FROM c WHERE id < 0; ALTER TABLE c ADD CONSTRAINT skipped CHECK (v <> 'skipped')");
    LOCKSTEP_OK("verify", "g", "--repair");
    AWAIT(report_status_is("verdict", "consistent"));

    hint = stop_at_constraint("fatal");
    AWAIT(status_says("queues.1.detail", "waits for queue qa: it is stopped"));
    process_kill(run, SIGTERM);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "g").err, "is violated by some row");
    ASSERT_CONTAINS(report_status("reason"), "a schema change cannot be replayed");
    ASSERT_TEXT(control_says("SELECT phase FROM mcgparms"), "open");
    LOCKSTEP_OK("failover", "g", "--dry-run", "--before-ddl");
    LOCKSTEP_OK("modify", "g", "resume"); /* The failover now meets the statement on its way. */
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "failover", "g").err, "--before-ddl");
    process_expect(follow(hint, "just before it with: "), 0, __FILE__, __LINE__);
    ASSERT_TEXT(scene_query(target, "SELECT v FROM b WHERE v LIKE '%fatal'"), "before fatal");
}

/* It lasts until the target's row 0 of table a is deleted. */
static void start_long_statement(void)
{
    scene_sql(
        source,
        "CREATE FUNCTION slow() RETURNS bool LANGUAGE plpgsql AS $$ BEGIN"
        " WHILE EXISTS (SELECT FROM public.a WHERE id = 0) LOOP PERFORM pg_sleep(0.02); END LOOP;"
        " RETURN true; END $$");
    scene_sql(target, "INSERT INTO a VALUES (0)");
    scene_sql(source, "ALTER TABLE b ADD CHECK (slow())");
    for (int i = 0; i < 3; i++) {
        AWAIT(
            status_says(scene_format("queues.%d.detail", i), ": ALTER TABLE b ADD CHECK (slow())"));
    }
}

Test(barrier, the_monitor_blames_the_target_for_a_long_statement_and_its_queue_for_the_others_wait)
{
    set_up("mode=received");
    LOCKSTEP_OK("modify", "g", "monitor_interval_ms=50");
    struct process *run = LOCKSTEP_START("run", "g");
    start_long_statement();
    for (int id = 2; id < 12; id++) {
        scene_sql(source,
                  scene_format("INSERT INTO a VALUES (%d); INSERT INTO b VALUES (%d)", id, id));
    }
    AWAIT(scene_query_int("lockstep.db", "SELECT count(*) FROM sync_blame WHERE recvq = 'qb'"
                                         " AND waiting_for = 'qa' AND wait_ms > 1500"));
    scene_sql(target, "DELETE FROM a WHERE id = 0");
    catch_up();
    process_kill(run, SIGTERM);
    ASSERT_TEXT(control_says("SELECT recvq, largest_part FROM latency_breakdown"
                             " WHERE recvq <> 'qc' ORDER BY recvq"),
                "qa|dbms_time\nqb|mcgsync_delay");
}

Test(barrier, a_long_statement_is_the_reason_for_the_lag_and_binds_a_queue_that_is_left_out)
{
    set_up("mode=atomic");
    struct process *run = LOCKSTEP_START("run", "g");
    start_long_statement();
    scene_sql(target, "DELETE FROM a WHERE id = 0");
    catch_up();
    process_kill(run, SIGTERM);

    scene_sql(source, "INSERT INTO b VALUES (2, 'below')");
    scene_sql(source, "ALTER TABLE b ADD n int");
    scene_sql(source, "INSERT INTO b VALUES (3, 'above', 3); INSERT INTO c VALUES (3, 'above')");
    for (const char *const *queue = ARGV("qb", "qc"); *queue; queue++) {
        struct process *capture = LOCKSTEP_START("capture", *queue);
        AWAIT(strstr(LOCKSTEP_OK("browse", *queue).out, "above") != NULL);
        process_kill(capture, SIGTERM);
    }
    LOCKSTEP_EXITS(3, "failover", "g", "--without", "qa");
    ASSERT_TEXT(scene_query(target, "SELECT * FROM b ORDER BY id"), "1|b\n2|below");
}
