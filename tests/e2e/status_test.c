#include "db/sqlite.h"
#include "tests/support/mishap.h"
#include "tests/support/process.h"
#include "tests/support/report.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static const struct bank_stream *stream;

static void arrange(void)
{
    stream = bank_enter(1, 40, NULL);
}

TestSuite(status, .init = arrange, .fini = scene_leave);

/* Queues are listed by name. */
#define ACCOUNTS "queues.0."
#define HISTORY "queues.1."

Test(status, works_with_everything_stopped)
{
    LOCKSTEP_OK("status", "--check");
    mishap_cut_feeds(stream, 30, 25, 20);
    ASSERT_TEXT(report_status("state"), "down");
    ASSERT_TEXT(report_status("recovery_lsn"), "200");
    ASSERT_TEXT(report_status(ACCOUNTS "received_lsn"), "300");
    ASSERT_TEXT(report_status(ACCOUNTS "running"), "false");
    ASSERT_CONTAINS(LOCKSTEP_OK("status").out, "queue history has published nothing yet");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "status", "--check").err, "no applier");

    mishap_cut_feeds(stream, 30, 30, 30);
    bank_apply_all();
    LOCKSTEP_OK("status", "bank", "--check");
    ASSERT_TEXT(report_status(HISTORY "feed"), "none");
    ASSERT_TEXT(report_status("waiting_for"), "null");
    ASSERT_TEXT(report_status(HISTORY "applied_lsn"), "300");
}

Test(status, names_the_queue_that_holds_the_group_and_why)
{
    LOCKSTEP_START("run", "bank");
    struct process *feed = LOCKSTEP_START("put", "history");
    process_send(feed, bank_lines(stream, 1, 20));
    bank_put(stream, "accounts", 1, 30);
    bank_put(stream, "tellers", 1, 30);
    LOCKSTEP_OK("wait", "bank", "--lsn", "200");
    AWAIT(report_status_is(ACCOUNTS "state", "waiting"));
    ASSERT_TEXT(report_status("waiting_for"), "history");
    ASSERT_TEXT(report_status("safe_lsn"), "200");
    ASSERT_TEXT(report_status(HISTORY "producer_running"), "true");
    ASSERT_CONTAINS(report_status("waiting_reason"), "has sent nothing newer");

    LOCKSTEP_OK("modify", "bank", "stall_alert_ms=3600000");
    LOCKSTEP_OK("status", "--check");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "status", "--check", "--max-lag", "0").err, "behind");
    LOCKSTEP_OK("modify", "bank", "stall_alert_ms=100");
    AWAIT(LOCKSTEP("status", "--check").code == 1);
    LOCKSTEP_OK("modify", "bank", "stall_alert_ms=3600000");

    process_wait(feed);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "status", "--check").err, "no producer");
}

Test(status, rule_7_is_not_recoverable_until_the_rest_catch_up_with_what_ran_ahead)
{
    LOCKSTEP_OK("modify", "accounts", "mcgsyncoff");
    ASSERT_TEXT(report_status("sync"), "mixed");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "status", "--check").err, "sync is off for queue accounts");
    mishap_cut_feeds(stream, 30, 25, 20);
    bank_apply_all();
    LOCKSTEP_OK("modify", "accounts", "mcgsyncon");
    ASSERT_TEXT(report_status("recoverable"), "false");
    ASSERT_CONTAINS(report_status("reason"), "accounts has applied LSN 300");
    mishap_cut_feeds(stream, 30, 30, 29);
    ASSERT_TEXT(report_status("recoverable"), "false");
    bank_put(stream, "history", 30, 30);
    ASSERT_TEXT(report_status("recoverable"), "true");
}

Test(status, rule_7_counts_a_batch_that_is_still_in_flight)
{
    LOCKSTEP_OK("modify", "bank", "mode=received");
    mishap_cut_feeds(stream, 10, 10, 10);
    bank_apply_all();
    LOCKSTEP_OK("modify", "accounts", "mcgsyncoff");
    struct process *applier = LOCKSTEP_START("apply", "accounts");
    bank_put(stream, "accounts", 11, 11);
    LOCKSTEP_OK("wait", "accounts");
    mishap_cut_feeds(stream, 11, 11, 11);

    struct error err;
    struct sql *blocker = sqlite_open(BANK_TARGET, SQLITE_MODE_WRITE, 10000, &err);
    ASSERT_OK(blocker != NULL && sql_begin(blocker, SQL_WRITE, &err), err);
    bank_put(stream, "accounts", 12, 30);
    AWAIT(scene_query_int("lockstep.db", "SELECT max(dispatched_lsn) FROM mcgsync") > 110);
    LOCKSTEP_OK("modify", "accounts", "mcgsyncon");
    ASSERT_CONTAINS(report_status("reason"), "queue accounts is applying");
    sql_rollback(blocker);
    sql_close(blocker);
    process_kill(applier, SIGTERM);
}

Test(status, explains_a_stop_a_pause_and_applyupto)
{
    LOCKSTEP_OK("modify", "bank", "mode=received");
    LOCKSTEP_OK("modify", "bank", "applyupto=100");
    LOCKSTEP_OK("modify", "tellers", "pause");
    scene_sql(BANK_TARGET, "DROP TABLE history");
    bank_put(stream, "bank", 1, 20);
    LOCKSTEP_START("run", "bank");
    AWAIT(report_status_is(HISTORY "state", "stopped"));
    AWAIT(report_status_is(ACCOUNTS "state", "held"));
    ASSERT_CONTAINS(report_status(HISTORY "last_error"), "history");
    const char *text = LOCKSTEP_EXITS(1, "status", "--check").out;
    ASSERT_CONTAINS(text, "applyupto=100");
    ASSERT_CONTAINS(text, "tellers: it is paused");
    ASSERT_CONTAINS(text, "hint: ");
}

Test(status, reports_stores_that_it_cannot_read)
{
    mishap_cut_feeds(stream, 10, 10, 10);
    mishap_lose_queue("history");
    mishap_damage_queue("accounts", 0);
    ASSERT_TEXT(report_status(HISTORY "state"), "unreadable");
    ASSERT_TEXT(report_status(ACCOUNTS "state"), "unreadable");
    LOCKSTEP_EXITS(1, "status", "--check");
    cr_assert_eq(unlink(BANK_TARGET), 0);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "status", "--check").out, "the target cannot be read");
}

Test(status, a_queue_stopped_for_damage_counts_only_for_what_it_published)
{
    LOCKSTEP_OK("modify", "bank", "pause");
    mishap_cut_feeds(stream, 30, 10, 30);
    bank_put(stream, "tellers", 11, 30);
    mishap_damage_queue("tellers", 100);
    LOCKSTEP_START("run", "bank");
    AWAIT(report_status_is("recovery_lsn", "100"));
    LOCKSTEP_EXITS(1, "status", "tellers", "--check");
}

Test(status, shows_a_failover)
{
    mishap_cut_feeds(stream, 30, 25, 20);
    LOCKSTEP_OK("failover", "bank");
    ASSERT_TEXT(report_status("state"), "failed_over");
    ASSERT_TEXT(report_status("recovery_lsn"), "200");
    ASSERT_CONTAINS(report_status(ACCOUNTS "detail"), "stranded");
}

Test(status, takes_a_queue_and_refuses_what_it_does_not_know)
{
    ASSERT_FIELD(LOCKSTEP_OK("status", "tellers", "--json").out, "groups.0.queues.0.name",
                 "tellers");
    LOCKSTEP_EXITS(2, "status", "nosuch");
    LOCKSTEP_EXITS(2, "status", "--max-lag", "1");
}

Test(status, watch_repeats_until_interrupted)
{
    struct process *watch = LOCKSTEP_START("status", "--watch", "--json");
    AWAIT(strstr(process_out(watch), "\"received_lsn\":\"0\"") != NULL);
    bank_put(stream, "bank", 1, 10);
    AWAIT(strstr(process_out(watch), "\"received_lsn\":\"100\"") != NULL);
    cr_assert_eq(process_kill(watch, SIGINT).code, 0);
}

Test(status, an_unfinished_failover_says_how_to_finish)
{
    mishap_cut_feeds(stream, 30, 25, 20);
    ASSERT_TEXT(report_status("failover"), "null");
    scene_sql(BANK_TARGET, "ALTER TABLE history RENAME TO away");
    cr_assert_neq(LOCKSTEP("failover", "bank").code, 0);
    ASSERT_TEXT(report_status("failover"), "unfinished");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "status", "--check").err,
                    "finish it with: lockstep failover bank");
    cr_assert_null(strstr(LOCKSTEP_OK("status").out, "recoverable: yes"));

    scene_sql(BANK_TARGET, "ALTER TABLE away RENAME TO history");
    LOCKSTEP_OK("failover", "bank");
    ASSERT_TEXT(report_status("failover"), "finished");
    ASSERT_TEXT(report_status("recoverable"), "true");
}

Test(status, a_diverged_reason_names_the_ways_out)
{
    mishap_cut_feeds(stream, 5, 5, 5);
    LOCKSTEP_OK("modify", "history", "skiptrans=30");
    bank_apply_all();
    const char *reason = report_status("reason");
    ASSERT_CONTAINS(reason, "lockstep verify bank --repair");
    ASSERT_CONTAINS(reason, "lockstep load bank --truncate");
    ASSERT_CONTAINS(reason, "lockstep modify bank trust");
}
