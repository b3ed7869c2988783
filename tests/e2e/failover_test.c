#include "db/sqlite.h"
#include "targets/target.h"
#include "tests/support/mishap.h"
#include "tests/support/process.h"
#include "tests/support/report.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const struct bank_stream *stream;

static void arrange(void)
{
    stream = bank_enter(1, 40, NULL);
}

TestSuite(failover, .init = arrange, .fini = scene_leave);

static const char *fail_over_at(int code, lsn_t lsn)
{
    const char *report = LOCKSTEP_EXITS(code, "failover", "bank", "--json").out;
    ASSERT_FIELD(report, "lsn", scene_format("%" PRI_LSN, lsn));
    ASSERT_FIELD(report, "consistent", code == 0 ? "true" : "false");
    return report;
}

static const char *phase(void)
{
    return scene_query("lockstep.db", "SELECT phase FROM mcgparms");
}

Test(failover, rule_8_drains_to_the_lowest_queue_with_no_applier_ever_run)
{
    mishap_cut_feeds(stream, 30, 25, 20);
    const char *report = fail_over_at(0, 200);
    ASSERT_FIELD(report, "stranded", "{\"accounts\":10,\"history\":0,\"tellers\":5}");
    ASSERT_FIELD(report, "reason", "null");
    bank_assert_at(stream, 200);

    scene_write("more.jsonl", bank_lines(stream, 21, 30));
    cr_assert_neq(LOCKSTEP("put", "history", "more.jsonl").code, 0);
    ASSERT_TEXT(fail_over_at(0, 200), report);
    LOCKSTEP_OK("modify", "bank", "purgeq");
    ASSERT_TEXT(fail_over_at(0, 200), report);
    bank_assert_at(stream, 200);
}

Test(failover, rule_8_takes_the_same_path_past_running_and_paused_appliers)
{
    struct process *run = LOCKSTEP_START("run", "bank");
    mishap_cut_feeds(stream, 10, 10, 10);
    AWAIT(bank_sums().history_rows == 10);
    LOCKSTEP_OK("modify", "tellers", "pause");
    mishap_cut_feeds(stream, 30, 25, 20);
    fail_over_at(0, 200);
    bank_assert_at(stream, 200);
    cr_assert_eq(process_kill(run, SIGTERM).code, 0);
    bank_assert_at(stream, 200);
}

/* This process plays an applier that has dispatched a batch, and wakes up after the failover. */
Test(failover, rule_8_fences_an_applier_whose_queue_needs_no_drain)
{
    bank_put(stream, "bank", 1, 5);
    bank_apply_all();
    struct error err;
    struct url url;
    int64_t epoch = 0;
    struct progress progress;
    ASSERT_OK(url_resolve(BANK_TARGET, NULL, &url, &err), err);
    struct target *late = target_open(&url, &(struct target_options){.group = "bank"}, &err);
    ASSERT_OK(late != NULL && target_claim(late, "history", &epoch, &progress, &err), err);
    LOCKSTEP_OK("failover", "bank");
    cr_assert_not(target_begin(late, "history", epoch, &err));
    cr_assert_eq(err.kind, ERROR_FENCED);
    progress_free(&progress);
    target_free(late);
    url_free(&url);
}

Test(failover, rule_8_a_dry_run_changes_nothing)
{
    mishap_cut_feeds(stream, 30, 25, 20);
    const char *report = LOCKSTEP_OK("failover", "bank", "--dry-run", "--json").out;
    ASSERT_FIELD(report, "lsn", "200");
    ASSERT_FIELD(report, "stranded.accounts", "10");
    ASSERT_FIELD(report, "failed_over", "false");
    cr_assert_eq(bank_sums().history_rows, 0);
    mishap_cut_feeds(stream, 30, 30, 30);
    fail_over_at(0, 300);
}

Test(failover, rule_8_a_refusal_disturbs_nothing)
{
    LOCKSTEP_OK("modify", "accounts", "mcgsyncoff");
    mishap_cut_feeds(stream, 30, 25, 20);
    LOCKSTEP_OK("apply", "accounts", "--once");
    const char *epochs = scene_query(BANK_TARGET, "SELECT * FROM lockstep_progress");
    LOCKSTEP_EXITS(3, "failover", "bank", "--dry-run");
    ASSERT_CONTAINS(report_field(fail_over_at(3, 200), "reason"), "accounts has applied LSN 300");
    ASSERT_TEXT(scene_query(BANK_TARGET, "SELECT * FROM lockstep_progress"), epochs);
    ASSERT_TEXT(phase(), "open");

    mishap_cut_feeds(stream, 30, 30, 30);
    fail_over_at(0, 300);
    bank_assert_at(stream, 300);
}

Test(failover, rule_8_ignores_a_stale_mcgsync)
{
    mishap_cut_feeds(stream, 30, 25, 20);
    scene_sql("lockstep.db", "UPDATE mcgsync SET state = 'A', max_cmt_lsn = 9000,"
                             " applied_lsn = 9000 WHERE recvq <> 'tellers'");
    fail_over_at(0, 200);
    bank_assert_at(stream, 200);
}

Test(failover, rule_8_stops_at_applyupto_inside_a_frame)
{
    LOCKSTEP_OK("modify", "bank", "applyupto=155");
    mishap_cut_feeds(stream, 30, 25, 20);
    ASSERT_FIELD(fail_over_at(0, 155), "stranded.history", "5");
    bank_assert_at(stream, 155);
}

Test(failover, the_time_is_the_latest_at_or_below_the_point)
{
    scene_write("beats.jsonl", "{\"lsn\":5,\"time\":\"2026-03-01T10:00:00Z\"}\n");
    LOCKSTEP_OK("put", "bank", "beats.jsonl");
    scene_write("beats.jsonl", "{\"lsn\":9,\"time\":\"2026-03-01T11:00:00Z\"}\n");
    LOCKSTEP_OK("put", "tellers", "beats.jsonl");
    ASSERT_FIELD(fail_over_at(0, 5), "time", "2026-03-01T10:00:00.000000Z");
}

Test(failover, rule_8_a_lost_queue_counts_for_what_it_applied)
{
    mishap_cut_feeds(stream, 10, 10, 10);
    bank_apply_all();
    mishap_cut_feeds(stream, 30, 30, 30);
    mishap_lose_queue("history");
    ASSERT_CONTAINS(report_field(fail_over_at(0, 100), "queues.1.store_error"), "history");
    bank_assert_at(stream, 100);
}

Test(failover, rule_8_a_queue_whose_url_is_not_at_hand_is_not_lost)
{
    mishap_cut_feeds(stream, 30, 30, 30);
    scene_sql("lockstep.db", "UPDATE recvqueues SET store = 'env:STORE' WHERE recvq = 'history'");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "failover", "bank").err, "STORE is not set");
    ASSERT_TEXT(phase(), "open");
    setenv("STORE", "lockstep.db.queues/history.db", 1);
    fail_over_at(0, 300);
    bank_assert_at(stream, 300);
}

Test(failover, rule_8_a_damaged_queue_counts_for_what_is_readable)
{
    mishap_cut_feeds(stream, 30, 12, 30);
    bank_put(stream, "tellers", 13, 30);
    mishap_damage_queue("tellers", 120);
    fail_over_at(0, 120);
    bank_assert_at(stream, 120);
}

Test(failover, rule_8_refuses_a_target_restored_from_a_backup)
{
    mishap_cut_feeds(stream, 10, 10, 10);
    bank_apply_all();
    scene_sql(BANK_TARGET, "VACUUM INTO 'backup.db'");
    mishap_cut_feeds(stream, 30, 30, 30);
    bank_apply_all();
    (void)unlink(BANK_TARGET "-wal");
    (void)unlink(BANK_TARGET "-shm");
    cr_assert_eq(rename("backup.db", BANK_TARGET), 0);
    ASSERT_CONTAINS(report_field(fail_over_at(3, 100), "reason"), "restored from a backup");
    bank_assert_at(stream, 100);
}

Test(failover, without_carries_on_and_exits_3_on_every_repeat)
{
    mishap_cut_feeds(stream, 30, 25, 20);
    LOCKSTEP_EXITS(2, "failover", "bank", "--without", "nosuch");
    LOCKSTEP_EXITS(2, "failover", "bank", "--without", "accounts,tellers,history");
    LOCKSTEP_EXITS(2, "failover", "accounts");
    const char *report =
        LOCKSTEP_EXITS(3, "failover", "bank", "--json", "--without", "history").out;
    cr_assert_eq(bank_sums().accounts, bank_expected(stream, 250).accounts);
    cr_assert_eq(bank_sums().history_rows, 20);
    ASSERT_TEXT(fail_over_at(3, 250), report);
}

Test(failover, force_carries_on_and_exits_3_on_every_repeat)
{
    LOCKSTEP_OK("modify", "accounts", "mcgsyncoff");
    mishap_cut_feeds(stream, 30, 25, 20);
    LOCKSTEP_OK("apply", "accounts", "--once");
    const char *report = LOCKSTEP_EXITS(3, "failover", "bank", "--json", "--force").out;
    cr_assert_eq(bank_sums().tellers, bank_expected(stream, 200).tellers);
    LOCKSTEP_OK("modify", "bank", "purgeq");
    ASSERT_TEXT(fail_over_at(3, 200), report);
}

Test(failover, a_drain_that_cannot_finish_is_finished_by_a_repeat)
{
    mishap_cut_feeds(stream, 30, 25, 20);
    scene_sql(BANK_TARGET, "ALTER TABLE history RENAME TO away");
    const char *message = LOCKSTEP_EXITS(1, "failover", "bank").err;
    ASSERT_CONTAINS(message, "history");
    ASSERT_CONTAINS(message, "run again: lockstep failover bank");
    LOCKSTEP_EXITS(1, "modify", "history", "purgeq");
    scene_sql(BANK_TARGET, "ALTER TABLE away RENAME TO history");
    fail_over_at(0, 200);
    bank_assert_at(stream, 200);
}

Test(failover, a_pending_skip_is_not_consistent)
{
    mishap_cut_feeds(stream, 20, 20, 20);
    LOCKSTEP_OK("modify", "history", "skiptrans=150");
    ASSERT_CONTAINS(report_field(fail_over_at(3, 200), "reason"), "skip");
    cr_assert_eq(bank_sums().history_rows, 0);
}

Test(failover, a_conflict_ignored_during_the_drain_is_not_consistent)
{
    LOCKSTEP_OK("modify", "bank", "conflict=ignore");
    mishap_cut_feeds(stream, 10, 10, 10);
    bank_apply_all();
    scene_sql(BANK_TARGET, "DELETE FROM accounts");
    mishap_cut_feeds(stream, 20, 20, 20);
    const char *report = fail_over_at(3, 200);
    ASSERT_CONTAINS(report_field(report, "reason"), "accounts has diverged");
    ASSERT_TEXT(fail_over_at(3, 200), report);
}

/* This process plays the frozen applier: it holds the target's lock as one would. */
Test(failover, rule_11_times_out_naming_the_process_that_holds_the_target)
{
    mishap_cut_feeds(stream, 10, 10, 10);
    bank_apply_all();
    mishap_cut_feeds(stream, 30, 25, 20);
    struct error err;
    struct sql *frozen = sqlite_open(BANK_TARGET, SQLITE_MODE_WRITE, 1000, &err);
    ASSERT_OK(frozen != NULL && sql_begin(frozen, SQL_WRITE, &err), err);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(4, "failover", "bank", "--timeout", "0.2").err,
                    scene_format("process %d", (int)getpid()));
    sql_rollback(frozen);
    sql_close(frozen);
    ASSERT_TEXT(phase(), "closing");
    fail_over_at(0, 200);
    bank_assert_at(stream, 200);
}
