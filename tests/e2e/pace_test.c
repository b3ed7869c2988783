/* Step mode and applyupto by time. Each transaction inserts its own LSN into table a, b or both. */
#include "base/buf.h"
#include "base/clock.h"
#include "base/timestamp.h"
#include "tests/support/pg_server.h"
#include "tests/support/report.h"

#include <signal.h>

#define EPOCH_US (INT64_C(1700000000) * US_PER_SECOND)

static const char *target;
static struct buf input;

static void create(const char *url)
{
    target = url;
    scene_sql(target, "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)");
    LOCKSTEP_OK("group", "create", "g", "--target", target);
    LOCKSTEP_OK("queue", "add", "a", "--group", "g", "--tables", "a");
    LOCKSTEP_OK("queue", "add", "b", "--group", "g", "--tables", "b");
}

TestSuite(pace, .init = scene_enter, .fini = scene_leave);

static const char *time_at(int64_t ms)
{
    return scene_format("%s", timestamp_iso(EPOCH_US + ms * US_PER_MS).text);
}

static const char *upto(int64_t ms)
{
    return scene_format("applyupto=%s", time_at(ms));
}

static void commit(int lsn, int64_t ms, const char *tables)
{
    buf_add_format(&input, "{\"lsn\":%d,\"time\":\"%s\",\"changes\":[", lsn, time_at(ms));
    for (const char *table = tables; *table != '\0'; table++) {
        buf_add_format(&input, "%s{\"op\":\"insert\",\"table\":\"%c\",\"row\":{\"id\":%d}}",
                       table == tables ? "" : ",", *table, lsn);
    }
    buf_add_text(&input, "]}\n");
}

/* With nothing new, puts the last input again. */
static void put(const char *name)
{
    if (input.size > 0) {
        scene_write("input.jsonl", buf_text(&input));
        buf_free(&input);
        input = (struct buf){0};
    }
    LOCKSTEP_OK("put", name, "input.jsonl");
}

static const char *apply(const char *queue)
{
    return LOCKSTEP_OK("apply", queue, "--once").out;
}

static void apply_all(void)
{
    apply("a");
    apply("b");
    apply("a");
}

/* The highest in each table. */
static const char *tops(void)
{
    return scene_query(target, "SELECT (SELECT coalesce(max(id), 0) FROM a),"
                               " (SELECT coalesce(max(id), 0) FROM b)");
}

static void check_rounds(void)
{
    LOCKSTEP_OK("modify", "g", "mode=step");
    commit(10, 0, "a");
    commit(20, 400, "b");
    commit(30, 1000, "ab");
    commit(40, 1001, "b");
    commit(50, 1500, "a");
    commit(60, 86400000, "ab");
    commit(70, 86402000, "ab");
    commit(80, 86403500, "ab");
    put("g");
    apply("a");
    ASSERT_TEXT(tops(), "0|0");
    ASSERT_CONTAINS(apply("b"), "step mode has not begun; waiting for queue a");
    apply("b");
    ASSERT_TEXT(tops(), "0|30");
    ASSERT_FIELD(LOCKSTEP_OK("status", "--json").out, "groups.0.step_lsn", "30");
    apply("a");
    ASSERT_TEXT(tops(), "50|30");
    apply("b");
    ASSERT_TEXT(tops(), "50|60");
    LOCKSTEP_OK("modify", "g", "step_ms=1500");
    apply("a");
    ASSERT_TEXT(tops(), "80|60");
    LOCKSTEP_OK("failover", "g");
    ASSERT_TEXT(tops(), "80|80");
}

Test(pace, rounds_are_shared_and_skip_idle_time)
{
    create("t.db");
    check_rounds();
    LOCKSTEP_EXITS(2, "modify", "a", "step_ms=5");
}

Test(pace, rounds_on_postgresql)
{
    create(pg_server_url(pg_server_new(NULL), "t"));
    check_rounds();
}

Test(pace, a_queue_that_does_not_finish_its_round_is_named_and_charged)
{
    create("t.db");
    LOCKSTEP_OK("modify", "g", "mode=step", "monitor_interval_ms=20");
    LOCKSTEP_OK("modify", "b", "pause");
    commit(10, 0, "ab");
    commit(20, 5000, "ab");
    put("g");
    LOCKSTEP_START("run", "g");
    AWAIT(report_status_is("queues.0.applied_lsn", "10") && report_status_is("waiting_for", "b"));
    ASSERT_CONTAINS(report_status("queues.0.detail"), "round that ends at LSN 10; it is paused");
    AWAIT(scene_query_int("lockstep.db",
                          "SELECT count(*) FROM mcgmon WHERE recvq = 'a' AND waiting_for = 'b'") >
          12);
    ASSERT_TEXT(tops(), "10|0");
    LOCKSTEP_OK("modify", "g", "mode=received");
    AWAIT(scene_query_int("lockstep.db", "SELECT sum(trans_applied) FROM applymon") == 2);
    ASSERT_TEXT(tops(), "20|0");
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT max(mcgsync_delay) > 100 FROM applymon"), "1");
}

Test(pace, queues_are_never_more_than_a_round_apart_whatever_is_killed)
{
    create("t.db");
    scene_seed(7);
    LOCKSTEP_OK("modify", "g", "mode=step", "step_ms=400");
    for (int lsn = 1; lsn <= 500; lsn++) {
        commit(lsn, (int64_t)lsn * 100, "ab");
    }
    put("g");
    const char *const names[] = {"a", "b"};
    struct process *appliers[] = {LOCKSTEP_START("apply", "a"), LOCKSTEP_START("apply", "b")};
    for (int64_t goal = 0; goal < 500;) {
        goal += 1 + (int64_t)scene_random(60);
        goal = goal < 500 ? goal : 500;
        AWAIT(scene_query_int(target, "SELECT count(*) FROM a") >= goal);
        size_t victim = scene_random(2);
        process_kill(appliers[victim], SIGKILL);
        ASSERT_TEXT(scene_query(target, "SELECT abs(x - y) <= 5 AND x % 5 = 0 AND y % 5 = 0 FROM"
                                        " (SELECT count(*) x FROM a), (SELECT count(*) y FROM b)"),
                    "1");
        appliers[victim] = LOCKSTEP_START("apply", names[victim], "--spare");
    }
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
    ASSERT_TEXT(tops(), "500|500");
}

Test(pace, a_received_time_becomes_the_lsn_of_its_last_transaction)
{
    create("t.db");
    commit(10, 1000, "a");
    commit(20, 2000, "b");
    commit(30, 3000, "ab");
    put("g");
    ASSERT_CONTAINS(LOCKSTEP_OK("modify", "g", upto(2000)).out, "(LSN 20)");
    apply_all();
    ASSERT_TEXT(tops(), "10|20");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "modify", "g", upto(1999)).err,
                    scene_format("lowest possible is %s, at LSN 20", time_at(2000)));
    LOCKSTEP_EXITS(2, "modify", "g", "applyupto=2026-13-01T00:00:00Z");
    LOCKSTEP_EXITS(2, "modify", "a", upto(5000));
    ASSERT_TEXT(report_status("applyupto_time"), time_at(2000));
    ASSERT_TEXT(report_status("recovery_lsn"), "20");
    LOCKSTEP_OK("modify", "g", "applyupto=none");
    apply_all();
    ASSERT_TEXT(tops(), "30|30");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "modify", "g", upto(2500)).err, time_at(3000));
}

/* Transaction 30 is in time, but follows one that is not. */
static void commit_out_of_order(void)
{
    commit(10, 1000, "ab");
    commit(20, 2001, "b");
    commit(30, 1999, "a");
    commit(40, 3000, "ab");
}

Test(pace, a_time_not_yet_received_lets_nothing_later_through_even_with_sync_off)
{
    create("t.db");
    LOCKSTEP_OK("modify", "a", "mcgsyncoff");
    ASSERT_CONTAINS(LOCKSTEP_OK("modify", "g", upto(2000)).out, "not known yet");
    commit(5, 500, "ab");
    put("g");
    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
    commit_out_of_order();
    put("a");
    AWAIT(report_status_is("queues.0.max_cmt_lsn", "40"));
    ASSERT_CONTAINS(report_status("queues.0.detail"),
                    "queue b, which may have a transaction later");
    ASSERT_TEXT(tops(), "5|5");
    put("b");
    AWAIT(report_status_is("queues.0.applied_lsn", "19") &&
          report_status_is("queues.1.applied_lsn", "19"));
    ASSERT_TEXT(report_status("applyupto_lsn"), "19");
    ASSERT_TEXT(report_status("queues.0.state"), "held");
    ASSERT_TEXT(tops(), "10|10");
}

Test(pace, failover_and_status_honour_a_time_that_no_applier_has_seen)
{
    create("t.db");
    LOCKSTEP_OK("modify", "g", upto(2500));
    commit_out_of_order();
    put("g");
    ASSERT_TEXT(report_status("recovery_lsn"), "30");
    const char *report = LOCKSTEP_OK("failover", "g", "--json").out;
    ASSERT_FIELD(report, "lsn", "30");
    ASSERT_FIELD(report, "stranded.a", "1");
    ASSERT_TEXT(tops(), "30|20");
}

Test(pace, failover_before_the_time_takes_all_that_was_received)
{
    create("t.db");
    LOCKSTEP_OK("modify", "g", upto(9000));
    commit_out_of_order();
    put("g");
    ASSERT_FIELD(LOCKSTEP_OK("failover", "g", "--json").out, "lsn", "40");
    ASSERT_TEXT(tops(), "40|40");
}

/* More than one slice of frames, so that the appliers have to finish the search. */
Test(pace, a_time_deep_in_a_backlog_is_found)
{
    create("t.db");
    scene_sql(target, "ALTER TABLE a ADD COLUMN pad");
    for (int lsn = 1; lsn <= 60; lsn++) {
        buf_add_format(&input,
                       "{\"lsn\":%d,\"time\":\"%s\",\"changes\":[{\"op\":\"insert\","
                       "\"table\":\"a\",\"row\":{\"id\":%d,\"pad\":\"%*s\"}}]}\n",
                       lsn, time_at(lsn), lsn, lsn % 2 == 0 ? 700000 : 100000, "");
    }
    put("g");
    ASSERT_CONTAINS(LOCKSTEP_OK("modify", "g", upto(55), "mode=step", "step_ms=9").out,
                    "not known yet");
    ASSERT_FIELD(LOCKSTEP_OK("failover", "g", "--dry-run", "--json").out, "lsn", "55");
    LOCKSTEP_START("run", "g");
    AWAIT(report_status_is("queues.0.state", "held"));
    ASSERT_TEXT(report_status("applyupto_lsn"), "55");
    ASSERT_TEXT(tops(), "55|0");
}
