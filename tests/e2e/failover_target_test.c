/* failover --target, the view lockstep_position and the status of plain reads, on SQLite. */
#include "tests/support/mishap.h"
#include "tests/support/report.h"
#include "tests/support/serving.h"

#include <signal.h>

#define ALONE "failover", "bank", "--target", BANK_TARGET, "--control", "nowhere/none.db"

static const struct bank_stream *stream;

static void arrange(void)
{
    stream = bank_enter(1, 40, NULL);
    bank_put(stream, "bank", 1, 20);
    bank_apply_all();
}

TestSuite(failover_target, .init = arrange, .fini = scene_leave);

static const char *position(const char *columns)
{
    return scene_query(BANK_TARGET, scene_format("SELECT %s FROM lockstep_position", columns));
}

static const char *stage(void)
{
    return scene_query(BANK_TARGET, "SELECT stage FROM lockstep_groups");
}

Test(failover_target, takes_the_target_as_it_stands_and_names_its_lsn_and_time)
{
    scene_write("last.jsonl", "{\"lsn\": 203, \"time\": \"2031-03-01T10:00:00.000250Z\", "
                              "\"changes\": [{\"op\": \"update\", \"table\": \"branches\", "
                              "\"key\": {\"id\": 1}, \"row\": {\"id\": 1}}]}\n{\"lsn\": 205}\n");
    LOCKSTEP_OK("put", "bank", "last.jsonl");
    bank_apply_all();
    bank_put(stream, "bank", 21, 30);
    ASSERT_TEXT(position("*"), "bank|205|2031-03-01 10:00:00.000250|1|NULL|0");

    ASSERT_CONTAINS(LOCKSTEP_OK(ALONE, "--dry-run").out, "would fail over at LSN 205");
    ASSERT_TEXT(stage(), "following");
    const char *report = LOCKSTEP_OK(ALONE, "--json").out;
    ASSERT_FIELD(report, "failed_over", "true");
    ASSERT_FIELD(report, "lsn", "205");
    ASSERT_FIELD(report, "time", "2031-03-01T10:00:00.000250Z");
    ASSERT_FIELD(report, "stranded.history", "null");
    ASSERT_TEXT(LOCKSTEP_OK(ALONE, "--json").out, report);
    ASSERT_TEXT(position("failed_over"), "1");
    bank_assert_at(stream, 200);

    LOCKSTEP_OK("group", "drop", "bank");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, ALONE).err, "no record of a group bank");
}

static void await_refusal(void)
{
    AWAIT(scene_query_int("lockstep.db", "SELECT count(*) FROM mcgsync"
                                         " WHERE last_error LIKE '%has fenced the target%'") > 0);
}

Test(failover_target, neither_a_surviving_nor_a_new_applier_writes_until_reopen)
{
    struct process *run = LOCKSTEP_START("run", "bank");
    bank_put(stream, "bank", 21, 25);
    LOCKSTEP_OK("wait", "bank");
    ASSERT_FIELD(LOCKSTEP_OK(ALONE, "--json").out, "lsn", "250");
    bank_put(stream, "bank", 26, 40);
    await_refusal();
    process_kill(run, SIGTERM);
    scene_sql("lockstep.db", "UPDATE mcgsync SET last_error = NULL");
    LOCKSTEP_START("run", "bank");
    await_refusal();
    ASSERT_CONTAINS(report_status("reason"), "lockstep modify bank reopen");
    LOCKSTEP_EXITS(3, "failover", "bank");
    LOCKSTEP_EXITS(4, "modify", "bank", "trust");
    bank_assert_at(stream, 250);

    LOCKSTEP_OK("modify", "bank", "reopen");
    AWAIT(bank_sums().history_rows == 40 && bank_is_balanced(bank_sums()));
    bank_assert_at(stream, 400);
    ASSERT_CONTAINS(position("diverged"), "reopened");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, ALONE).err, "reopened");
    LOCKSTEP_OK("modify", "bank", "trust");
    ASSERT_FIELD(LOCKSTEP_OK(ALONE, "--json").out, "lsn", "400");
}

static void run_ahead(void)
{
    LOCKSTEP_OK("modify", "history", "sync=off");
    bank_put(stream, "history", 21, 30);
    LOCKSTEP_OK("apply", "history", "--once");
}

Test(failover_target, queues_at_different_lsns_are_refused_unless_forced)
{
    run_ahead();
    ASSERT_TEXT(position("lsn, at_one_point"), "200|0");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, ALONE).err, "queue history has applied LSN 300");
    ASSERT_TEXT(stage(), "following");
    LOCKSTEP_EXITS(2, ALONE, "--without", "history");
    const char *report = LOCKSTEP_EXITS(3, ALONE, "--force", "--json").out;
    ASSERT_FIELD(report, "failed_over", "true");
    ASSERT_TEXT(LOCKSTEP_EXITS(3, ALONE, "--json").out, report);
}

Test(failover_target, a_skipped_transaction_and_a_removed_queue_are_known_to_the_target)
{
    bank_put(stream, "bank", 21, 30);
    LOCKSTEP_OK("modify", "history", "skiptrans=250");
    bank_apply_all();
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, ALONE).err, "queue history has diverged");
    LOCKSTEP_OK("modify", "bank", "trust");
    LOCKSTEP_OK("queue", "add", "later", "--group", "bank", "--tables", "other");
    ASSERT_FIELD(LOCKSTEP_OK(ALONE, "--dry-run", "--json").out, "queues.2.name", "later");

    bank_put(stream, "bank", 31, 40);
    LOCKSTEP_OK("queue", "remove", "history", "--force");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, ALONE).err, "queue history was removed");
}

Test(failover_target, after_an_ordinary_failover_it_repeats_that_point_and_verdict)
{
    mishap_cut_feeds(stream, 30, 30, 25);
    LOCKSTEP_EXITS(3, "failover", "bank", "--without", "history");
    const char *report = LOCKSTEP_EXITS(3, ALONE, "--json").out;
    ASSERT_FIELD(report, "lsn", "300");
    ASSERT_FIELD(report, "failed_over", "true");
    ASSERT_CONTAINS(report_field(report, "reason"), "history was left out");
}

Test(failover_target, another_database_is_left_untouched)
{
    scene_sql("other.db", "CREATE TABLE t (id)");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "failover", "bank", "--target", "other.db").err, "no record");
    ASSERT_TEXT(scene_query("other.db", "SELECT name FROM sqlite_schema"), "t");
    LOCKSTEP_EXITS(2, "failover", "shop", "--target", BANK_TARGET);
    ASSERT_TEXT(stage(), "following");
}

Test(failover_target, status_and_metrics_say_whether_plain_reads_are_consistent)
{
    LOCKSTEP_OK("modify", "bank", "mode=received");
    ASSERT_CONTAINS(LOCKSTEP_OK("status").out, "plain reads can be torn: under mode=received");
    run_ahead();
    ASSERT_TEXT(report_status("reads"), "sync_off");
    LOCKSTEP_OK("modify", "bank", "mode=atomic", "sync=on");
    ASSERT_TEXT(report_status("reads"), "catching_up");
    ASSERT_TEXT(report_status("reads_consistent"), "false");
    ASSERT_CONTAINS(report_status("reads_reason"), "rows from LSN 300");

    bank_put(stream, "bank", 21, 30);
    bank_apply_all();
    ASSERT_CONTAINS(LOCKSTEP_OK("status").out, "plain reads: consistent");
    ASSERT_CONTAINS(serving_get(serving_start(NULL), "metrics", NULL).body,
                    "lockstep_group_reads_consistent{group=\"bank\"} 1\n");
}

Test(failover_target, a_rebuilt_control_store_learns_of_divergence_from_the_target)
{
    LOCKSTEP_OK("failover", "bank");
    LOCKSTEP_OK("modify", "bank", "reopen");
    scene_write("bank.json", LOCKSTEP_OK("config", "export").out);
    ASSERT_CONTAINS(LOCKSTEP_OK("config", "import", "bank.json", "--control", "rebuilt.db").out,
                    "a pause, applyupto or pending skip in the lost control store is gone");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "bank", "--control", "rebuilt.db").err,
                    "reopened");
}
