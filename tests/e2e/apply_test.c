/* The rules of docs/internals/protocol.md that an applier keeps. */
#include "base/buf.h"
#include "tests/support/mishap.h"
#include "tests/support/report.h"

#include <signal.h>
#include <string.h>

static const struct bank_stream *stream;
static struct process *appliers[BANK_QUEUE_COUNT];

static void set_up(void)
{
    stream = bank_enter(2, 30, ARGV("monitor_interval_ms=20", "lock_timeout_ms=20"));
}

TestSuite(apply, .init = set_up, .fini = scene_leave);

static const char *positions(void)
{
    return scene_query("lockstep.db",
                       "SELECT recvq, state, max_cmt_lsn, applied_lsn FROM mcgsync ORDER BY 1");
}

/* Parts of a transaction that inserts `rows` rows of about 1 KB into history. */
static void add_long_parts(struct buf *input, int rows)
{
    for (int i = 0; i < rows; i++) {
        buf_add_format(input,
                       "{\"more\":true,\"changes\":[{\"op\":\"insert\",\"table\":\"history\","
                       "\"row\":{\"account\":%d,\"delta\":0,\"at\":\"x%01000d\"}}]}\n",
                       i, i);
    }
}

static struct outcome put_buffer(const char *name, struct buf *input)
{
    scene_write("input.jsonl", buf_text(input));
    buf_free(input);
    return LOCKSTEP("put", name, "input.jsonl");
}

Test(apply, rule_1_an_unfinished_transaction_is_never_published)
{
    bank_put(stream, "bank", 1, 5);
    struct process *put = LOCKSTEP_START("put", "bank");
    struct buf parts = {0};
    add_long_parts(&parts, 3000);
    process_send(put, buf_text(&parts));
    AWAIT(scene_query_int("lockstep.db.queues/history.db", "SELECT count(*) FROM frames") > 3);
    process_kill(put, SIGKILL);
    bank_apply_all();
    ASSERT_TEXT(positions(), "accounts|A|50|50\nhistory|A|50|50\ntellers|A|50|50");
    bank_assert_at(stream, 50);

    buf_add_text(&parts, "{\"lsn\":55}\n");
    cr_assert_eq(put_buffer("bank", &parts).code, 0);
    bank_apply_all();
    cr_assert_eq(bank_sums().history_rows, 5 + 3000);
}

Test(apply, rule_1_publishing_stops_at_damage_and_says_so)
{
    LOCKSTEP_OK("modify", "bank", "mode=received");
    bank_put(stream, "bank", 1, 10);
    bank_put(stream, "bank", 11, 20);
    mishap_damage_queue("history", 100);
    bank_start_appliers(appliers);
    for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
        bank_await(bank_queues[i], "applied_lsn = 100");
    }
    bank_await("history", "stopped = 1 AND last_error LIKE '%damaged after LSN 100%'");
    ASSERT_TEXT(positions(), "accounts|A|200|100\nhistory|A|100|100\ntellers|A|200|100");
    bank_assert_at(stream, 100);
    process_kill(appliers[2], SIGTERM);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "apply", "history", "--once").err, "damaged after LSN 100");
}

Test(apply, rule_2_the_limit_is_inclusive_and_may_fall_inside_a_frame)
{
    mishap_cut_feeds(stream, 30, 20, 7);
    bank_apply_all();
    bank_assert_at(stream, 70);
    ASSERT_CONTAINS(LOCKSTEP_OK("apply", "accounts", "--once").out, "waiting for queue history");

    /* No queue has a transaction at 95, yet all are applied through it. */
    scene_write("more.jsonl", scene_format("%s{\"lsn\":95}\n", bank_lines(stream, 1, 9)));
    LOCKSTEP_OK("put", "history", "more.jsonl");
    bank_apply_all();
    ASSERT_TEXT(positions(), "accounts|A|300|95\nhistory|A|95|95\ntellers|A|200|95");
    bank_assert_at(stream, 90);
}

Test(apply, rule_3_a_silent_queue_holds_the_group_until_an_operator_takes_it_out)
{
    bank_put(stream, "accounts", 1, 10);
    bank_put(stream, "tellers", 1, 10);
    bank_apply_all();
    ASSERT_TEXT(positions(), "accounts|A|100|0\nhistory|N|0|0\ntellers|A|100|0");
    cr_assert_eq(scene_query_int(BANK_TARGET, "SELECT count(*) FROM accounts"), 0);
    ASSERT_TEXT(report_status("waiting_for"), "history");

    LOCKSTEP_OK("modify", "history", "mcgsyncoff");
    bank_apply_all();
    cr_assert_eq(bank_sums().accounts, bank_expected(stream, 100).accounts);
}

Test(apply, rule_3_the_limit_stays_while_the_control_store_cannot_be_read)
{
    bank_start_appliers(appliers);
    bank_put(stream, "bank", 1, 10);
    LOCKSTEP_OK("wait", "bank");
    struct process *put = LOCKSTEP_START("put", "accounts");
    process_send(put, bank_lines(stream, 1, 11));
    bank_await("accounts", "max_cmt_lsn = 110");

    scene_sql("lockstep.db", "ALTER TABLE mcgparms RENAME TO away");
    AWAIT(strstr(process_err(appliers[0]), "cannot apply past its current limit") != NULL);
    process_send(put, bank_lines(stream, 12, 20));
    bank_await("accounts", "max_cmt_lsn = 200");
    bank_assert_at(stream, 100);

    scene_sql("lockstep.db", "ALTER TABLE away RENAME TO mcgparms");
    process_wait(put);
    bank_put(stream, "bank", 1, 20);
    LOCKSTEP_OK("wait", "bank");
    bank_assert_at(stream, 200);
}

Test(apply, rule_3_lost_commits_that_cannot_be_recorded_end_the_applier)
{
    bank_start_appliers(appliers);
    bank_put(stream, "bank", 1, 10);
    LOCKSTEP_OK("wait", "bank");
    scene_sql("lockstep.db", "CREATE TRIGGER refuse BEFORE UPDATE OF generation ON mcgparms"
                             " WHEN new.generation > old.generation"
                             " BEGIN SELECT raise(ABORT, 'no writes'); END;"
                             "UPDATE mcgparms SET generation = generation - 1");
    for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
        AWAIT(!process_running(appliers[i]));
        struct outcome outcome = process_wait(appliers[i]);
        cr_assert_eq(outcome.code, 1, "%s", outcome.err);
        ASSERT_CONTAINS(outcome.err, "no writes");
    }
}

Test(apply, rule_4_quiet_queues_follow_by_heartbeat_and_stay_empty)
{
    bank_start_appliers(appliers);
    struct process *put = LOCKSTEP_START("put", "bank");
    for (int lsn = 1; lsn <= 5; lsn++) {
        process_send(put, scene_format("{\"lsn\":%d,\"changes\":[{\"op\":\"insert\",\"table\":"
                                       "\"history\",\"row\":{\"delta\":1}}]}\n",
                                       lsn));
        AWAIT(bank_sums().history_rows == lsn);
    }
    bank_await("tellers", "applied_lsn = 5");
    AWAIT(scene_query_int("lockstep.db.queues/tellers.db", "SELECT count(*) FROM frames") == 0);
}

Test(apply, rule_5_the_target_and_not_mcgsync_says_what_is_applied)
{
    mishap_cut_feeds(stream, 20, 20, 10);
    bank_apply_all();
    bank_put(stream, "history", 1, 20);
    scene_sql("lockstep.db", "UPDATE mcgsync SET applied_lsn = CASE recvq"
                             " WHEN 'accounts' THEN 200 ELSE 0 END");
    bank_apply_all();
    bank_assert_at(stream, 200);
}

Test(apply, rule_5_a_target_restored_from_a_backup_is_refused)
{
    bank_put(stream, "bank", 1, 10);
    bank_apply_all();
    scene_sql(BANK_TARGET, "VACUUM INTO 'backup.db'");
    bank_put(stream, "bank", 11, 20);
    bank_apply_all();
    bank_put(stream, "bank", 21, 30);

    LOCKSTEP_OK("modify", "bank", "target=backup.db");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "apply", "history", "--once").err, "restored from a backup");
    cr_assert_eq(scene_query_int("backup.db", "SELECT count(*) FROM history"), 10);

    LOCKSTEP_OK("modify", "bank", "target=target.db", "resume");
    bank_apply_all();
    bank_assert_at(stream, 300);
}

Test(apply, rule_9_reads_to_the_end_past_its_memory_and_reads_again_when_due)
{
    LOCKSTEP_OK("modify", "bank", "mode=received");
    LOCKSTEP_OK("modify", "bank", "memory_limit_mb=1");
    struct buf input = {0};
    for (int lsn = 1; lsn <= 40; lsn++) {
        add_long_parts(&input, lsn == 20 ? 3000 : 100);
        buf_add_format(&input, "{\"lsn\":%d}\n", lsn);
    }
    cr_assert_eq(put_buffer("history", &input).code, 0);
    bank_start_appliers(appliers);
    bank_await("history", "max_cmt_lsn = 40 AND applied_lsn = 0");
    AWAIT(scene_query_int("lockstep.db", "SELECT sum(frames_swept) FROM applymon") > 5);

    const int stops[][2] = {{19, 1900}, {20, 4900}, {40, 6900}};
    for (size_t i = 0; i < 3; i++) {
        scene_write("beat.jsonl", scene_format("{\"lsn\":%d}\n", stops[i][0]));
        LOCKSTEP_OK("put", "accounts", "beat.jsonl");
        LOCKSTEP_OK("put", "tellers", "beat.jsonl");
        bank_await("history", scene_format("applied_lsn = %d", stops[i][0]));
        cr_assert_eq(bank_sums().history_rows, stops[i][1]);
    }
}

Test(apply, rule_11_a_second_applier_is_refused_and_a_spare_takes_over)
{
    bank_start_appliers(appliers);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(4, "apply", "history").err,
                    scene_format("process %d", (int)process_pid(appliers[2])));
    struct process *spare = LOCKSTEP_START("apply", "history", "--spare");
    AWAIT(strstr(process_err(spare), "waiting to take over") != NULL);
    process_kill(appliers[2], SIGKILL);
    bank_put(stream, "bank", 1, 30);
    LOCKSTEP_OK("wait", "bank");
    bank_assert_at(stream, 300);
    cr_assert_eq(process_kill(spare, SIGTERM).code, 0);
}

Test(apply, a_busy_target_is_retried_while_publishing_goes_on)
{
    LOCKSTEP_OK("modify", "bank", "mode=received");
    bank_start_appliers(appliers);
    sqlite3 *lock = mishap_lock(BANK_TARGET);
    bank_put(stream, "bank", 1, 10);
    bank_await("history", "last_error IS NOT NULL AND stopped = 0");
    bank_put(stream, "bank", 11, 20);
    bank_await("history", "max_cmt_lsn = 200 AND applied_lsn = 0");
    sqlite3_close(lock);
    LOCKSTEP_OK("wait", "bank");
    bank_assert_at(stream, 200);
    bank_await("history", "last_error IS NULL");
}

Test(apply, once_gives_up_on_a_busy_target_at_its_timeout)
{
    bank_put(stream, "bank", 1, 10);
    sqlite3 *lock = mishap_lock(BANK_TARGET);
    LOCKSTEP_EXITS(4, "apply", "history", "--once", "--timeout", "0.1");
    sqlite3_close(lock);
    bank_apply_all();
    bank_assert_at(stream, 100);
}

Test(apply, a_full_disk_applies_nothing_by_halves_and_loses_nothing)
{
    struct buf input = {0};
    add_long_parts(&input, 3000);
    buf_add_text(&input, "{\"lsn\":1}\n");
    cr_assert_eq(put_buffer("bank", &input).code, 0);
    LOCKSTEP_OK("modify", "history", "mcgsyncoff");
    struct outcome full =
        process_wait(process_start(ARGV("prlimit", "--fsize=1000000", process_lockstep_path(),
                                        "apply", "history", "--once", "--timeout", "0")));
    cr_assert_eq(full.code, 1, "%s", full.err);
    ASSERT_CONTAINS(full.err, "target.db");
    cr_assert_eq(bank_sums().history_rows, 0);
    bank_apply_all();
    cr_assert_eq(bank_sums().history_rows, 3000);
}
