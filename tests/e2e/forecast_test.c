/* status and the dry run say what a real failover then does, and lag follows the signs of life. */
#include "tests/support/freeze.h"
#include "tests/support/pg_server.h"
#include "tests/support/report.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TestSuite(forecast, .init = scene_enter, .fini = scene_leave);

static void define(const char *target)
{
    scene_sql(target, "CREATE TABLE t (id serial PRIMARY KEY)");
    LOCKSTEP_OK("group", "create", "g", "--target", target, "heartbeat_ms=50");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
}

static const char *insert_at(int lsn)
{
    return scene_format("{\"lsn\":%d,\"changes\":[{\"op\":\"insert\",\"table\":\"t\","
                        "\"row\":{\"id\":%d}}]}\n",
                        lsn, lsn);
}

static void put_two(void)
{
    scene_write("in.jsonl", scene_format("%s%s", insert_at(1), insert_at(2)));
    LOCKSTEP_OK("put", "g", "in.jsonl");
}

static double number(const char *path)
{
    return strtod(report_status(path), NULL);
}

static void assert_blocked(const char *cause)
{
    ASSERT_TEXT(report_status("verdict"), "blocked");
    ASSERT_TEXT(report_status("recoverable"), "false");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "status", "--check").err, cause);
    const char *report = LOCKSTEP_EXITS(1, "failover", "g", "--dry-run", "--json").out;
    ASSERT_FIELD(report, "consistent", "false");
    ASSERT_FIELD(report, "reason", report_status("reason"));
}

Test(forecast, a_stop_blocks_a_failover_only_at_or_below_its_point)
{
    define("target.db");
    scene_sql("target.db", "INSERT INTO t VALUES (2)");
    put_two();
    LOCKSTEP_EXITS(1, "apply", "q", "--once");
    assert_blocked("queue q is stopped");

    LOCKSTEP_OK("modify", "g", "applyupto=1");
    ASSERT_TEXT(report_status("verdict"), "consistent");
    LOCKSTEP_OK("failover", "g", "--dry-run");
    LOCKSTEP_OK("modify", "g", "applyupto=none");
    LOCKSTEP_EXITS(1, "failover", "g");
    LOCKSTEP_EXITS(1, "failover", "g", "--dry-run");

    scene_sql("target.db", "DELETE FROM t WHERE id = 2");
    LOCKSTEP_OK("failover", "g");
    LOCKSTEP_OK("status", "--check");
    cr_assert_eq(unlink("target.db"), 0);
    ASSERT_TEXT(report_status("verdict"), "target_unreachable");
}

Test(forecast, a_missing_right_blocks_it_until_the_hint_is_run)
{
    struct pg_server *server = pg_server_new(NULL);
    const char *admin = pg_server_url(server, "postgres");
    scene_sql(admin, "CREATE ROLE \"a b\" LOGIN; CREATE SCHEMA lockstep AUTHORIZATION \"a b\";"
                     "ALTER ROLE \"a b\" SET session_replication_role = replica");
    define(admin);
    scene_sql(admin, "GRANT ALL ON t TO \"a b\"");
    LOCKSTEP_OK(
        "modify", "g",
        scene_format("target=postgresql://a%%20b@127.0.0.1:%d/postgres", pg_server_port(server)));
    put_two();
    LOCKSTEP_OK("apply", "q", "--once");
    assert_blocked("t_id_seq");
    const char *grant = strstr(report_status("hint"), "GRANT");
    cr_assert_neq(LOCKSTEP("failover", "g").code, 0);
    scene_sql(admin, grant);
    LOCKSTEP_OK("failover", "g", "--dry-run");
    LOCKSTEP_OK("failover", "g");
}

Test(forecast, the_lag_of_a_feed_counts_from_its_last_sign_of_life)
{
    define("target.db");
    LOCKSTEP_OK("modify", "g", "sync=off");
    ASSERT_TEXT(report_status("lag_seconds"), "null");
    ASSERT_CONTAINS(LOCKSTEP_OK("status").out, "lag unknown");
    LOCKSTEP_START("run", "g");
    struct process *feed = LOCKSTEP_START("put", "g");
    process_send(feed, insert_at(1));
    LOCKSTEP_OK("wait", "g", "--lsn", "1");
    AWAIT(report_status_is("queues.0.feed", "silent"));
    cr_assert(number("lag_seconds") > 1);

    /* A heartbeat that repeats its LSN adds nothing to the queue. */
    LOCKSTEP_OK("modify", "g", "sync=on", "heartbeat_ms=60000");
    AWAIT((process_send(feed, "{\"lsn\":1}\n"), number("queues.0.silent_seconds") < 1));
    LOCKSTEP_OK("status", "--check", "--max-lag", "0");

    process_kill(feed, SIGKILL);
    ASSERT_TEXT(report_status("queues.0.feed"), "none");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "status", "--check", "--max-lag", "0").err, "no producer");
    LOCKSTEP_OK("modify", "g", "stall_alert_ms=1");
    ASSERT_TEXT(report_status("queues.0.late"), "true");
}

static long long lsn_at(const char *status, const char *path)
{
    return strtoll(report_field(status, scene_format("groups.0.%s", path)), NULL, 10);
}

Test(forecast, positions_keep_their_order_under_load)
{
    define("target.db");
    LOCKSTEP_START("run", "g");
    process_start(
        ARGV("sh", "-c",
             "n=1; while echo \"$1\" | sed \"s/7/$n/g\"; do n=$((n + 1)); done | \"$0\" put g",
             process_lockstep_path(), insert_at(7)));
    AWAIT(number("safe_lsn") > 0);
    for (int look = 0; look < 30; look++) {
        const char *status = LOCKSTEP_OK("status", "--json").out;
        cr_assert_leq(lsn_at(status, "queues.0.applied_lsn"), lsn_at(status, "safe_lsn"));
        cr_assert_leq(lsn_at(status, "safe_lsn"), lsn_at(status, "queues.0.received_lsn"));
    }
}

static void follow(const char *source)
{
    scene_sql(source, "CREATE TABLE t (id integer PRIMARY KEY)");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", "target.db",
                "heartbeat_ms=50");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
}

static void idle_then_frozen(const char *source)
{
    follow(source);
    struct process *capture = LOCKSTEP_START("capture", "g");
    LOCKSTEP_START("apply", "q");
    AWAIT(LOCKSTEP("status", "--check", "--max-lag", "0").code == 0);
    freeze(process_pid(capture));
    AWAIT(number("lag_seconds") > 1.2);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "status", "--check", "--max-lag", "1").err, "silent");
    LOCKSTEP_OK("modify", "g", "stall_alert_ms=1");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "status", "--check").err, "no data or heartbeat");
    cr_assert_eq(kill(process_pid(capture), SIGCONT), 0);
    AWAIT(LOCKSTEP("status", "--check", "--max-lag", "0").code == 0);
}

Test(forecast, an_idle_postgres_source_is_in_step_and_a_frozen_capture_is_not)
{
    idle_then_frozen(pg_server_url(pg_server_new(NULL), "postgres"));
}

Test(forecast, an_idle_sqlite_source_is_in_step_and_a_frozen_capture_is_not)
{
    idle_then_frozen("source.db");
}

Test(forecast, a_slot_that_nothing_bounds_or_that_nears_its_bound_is_named)
{
    const char *source = pg_server_url(pg_server_new(NULL), "postgres");
    follow(source);
    ASSERT_CONTAINS(LOCKSTEP_OK("check", "g").out, "max_slot_wal_keep_size is -1");
    ASSERT_CONTAINS(report_status("source.unread_warning"), "max_slot_wal_keep_size is -1");

    scene_sql(source, "ALTER SYSTEM SET max_slot_wal_keep_size = '16MB'");
    scene_query(source, "SELECT pg_reload_conf()");
    AWAIT(report_status_is("source.unread_warning", "null"));
    cr_assert_null(strstr(LOCKSTEP_OK("check", "g").out, "max_slot_wal_keep_size"));
    ASSERT_TEXT(report_status("source.warning"), "null");
    scene_sql(source, "INSERT INTO t SELECT generate_series(1, 80000)");
    ASSERT_CONTAINS(report_status("source.warning"), "past max_slot_wal_keep_size, 16 MB");
}
