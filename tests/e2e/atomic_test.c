/* mode=atomic: whenever the target is read, it is the source at one LSN. */
#include "base/buf.h"
#include "tests/support/bank.h"
#include "tests/support/mishap.h"
#include "tests/support/scene.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#define TRANSACTIONS 600

static const struct bank_stream *stream;
static struct process *appliers[BANK_QUEUE_COUNT];

static void enter(void)
{
    stream = bank_enter(12, TRANSACTIONS, ARGV("mode=atomic", "monitor_interval_ms=50"));
}

TestSuite(atomic, .init = enter, .fini = scene_leave);

static const char *control(const char *query)
{
    return scene_query("lockstep.db", query);
}

/* Reads the target once, and returns how many transactions it has. */
static size_t read_whole(void)
{
    struct bank_sums sums = bank_sums();
    struct bank_sums expected = bank_expected(stream, bank_lsn((size_t)sums.history_rows));
    cr_assert(bank_is_balanced(sums) && sums.history == expected.history, "a read is torn");
    return (size_t)sums.history_rows;
}

static void await_applied(size_t number)
{
    for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
        bank_await(bank_queues[i], scene_format("applied_lsn = %" PRI_LSN, bank_lsn(number)));
    }
    bank_assert_at(stream, bank_lsn(number));
}

Test(atomic, no_read_is_torn_while_every_applier_is_killed_in_turn)
{
    LOCKSTEP_OK("modify", "bank", "batch_transactions=4");
    bank_start_appliers(appliers);
    for (size_t slice = 0; slice < 6; slice++) {
        size_t last = (slice + 1) * 100;
        size_t victim = slice % BANK_QUEUE_COUNT;
        bank_put(stream, "bank", last - 99, last);
        AWAIT(read_whole() > last - 100);
        process_kill(appliers[victim], SIGKILL);
        appliers[victim] = LOCKSTEP_START("apply", bank_queues[victim]);
        AWAIT(read_whole() == last);
    }
    await_applied(TRANSACTIONS);
    for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
        const char *store = scene_format("lockstep.db.queues/%s.db", bank_queues[i]);
        AWAIT(scene_query_int(store, "SELECT count(*) FROM frames") == 0);
    }
}

Test(atomic, a_follower_takes_over_and_applies_the_dead_leaders_queue_too)
{
    struct process *leader = LOCKSTEP_START("apply", "accounts");
    bank_await("accounts", "applier_generation > 0");
    LOCKSTEP_START("apply", "tellers");
    LOCKSTEP_START("apply", "history");
    LOCKSTEP_OK("modify", "bank", "pause");
    bank_put(stream, "bank", 1, 50);
    bank_await("accounts", "max_cmt_lsn = 500");
    process_kill(leader, SIGKILL);
    LOCKSTEP_OK("modify", "bank", "resume");
    await_applied(50);
    AWAIT(scene_query_int("lockstep.db", "SELECT sum(trans_applied) FROM applymon") == 150);
    ASSERT_TEXT(control("SELECT count(DISTINCT recvq), max(abs(apply_latency - mcgsync_delay"
                        " - dependency_delay - workq_wait_time - retry_time - dbms_time)) < 1e-6,"
                        " min(dbms_time) > 0 FROM applymon WHERE trans_applied > 0"),
                "3|1|1");
}

Test(atomic, once_commits_the_parts_of_the_other_queues_with_its_own)
{
    bank_put(stream, "accounts", 1, 30);
    bank_put(stream, "tellers", 1, 20);
    bank_put(stream, "history", 1, 40);
    LOCKSTEP_OK("apply", "accounts", "--once");
    LOCKSTEP_OK("apply", "tellers", "--once");
    cr_assert_eq(read_whole(), 0);
    const char *out = LOCKSTEP_OK("apply", "history", "--once").out;
    ASSERT_CONTAINS(out, "queue history: applied 20 transactions");
    ASSERT_CONTAINS(out, "40 transactions of the other queues");
    ASSERT_CONTAINS(out, "waiting for queue tellers");
    await_applied(20);
}

Test(atomic, a_conflict_stops_every_queue_just_below_its_transaction)
{
    bank_start_appliers(appliers);
    bank_put(stream, "bank", 1, 10);
    await_applied(10);
    scene_write("more.jsonl",
                scene_format("%s{\"lsn\":205,\"changes\":["
                             "{\"op\":\"update\",\"table\":\"accounts\",\"key\":{\"id\":1},"
                             "\"row\":{\"owner\":\"late\"}},"
                             "{\"op\":\"delete\",\"table\":\"tellers\",\"key\":{\"id\":99}}]}\n%s",
                             bank_lines(stream, 11, 20), bank_lines(stream, 21, 30)));
    LOCKSTEP_OK("put", "bank", "more.jsonl");
    bank_await("tellers", "stopped = 1 AND stopped_lsn = 205");
    await_applied(20);
    ASSERT_TEXT(scene_query(BANK_TARGET, "SELECT owner FROM accounts WHERE id = 1"), "someone");
    ASSERT_TEXT(control("SELECT recvq, lsn, reason FROM exceptions"), "tellers|205|missing");
    ASSERT_CONTAINS(LOCKSTEP("status", "bank").out, "it commits together with queue tellers");

    LOCKSTEP_OK("modify", "tellers", "conflict=ignore", "resume");
    await_applied(30);
    ASSERT_TEXT(scene_query(BANK_TARGET, "SELECT owner FROM accounts WHERE id = 1"), "late");
    ASSERT_TEXT(
        scene_query(BANK_TARGET, "SELECT recvq FROM lockstep_progress WHERE diverged IS NOT NULL"),
        "tellers");
}

Test(atomic, a_paused_queue_holds_the_group_until_sync_or_mode_lets_it_go)
{
    bank_start_appliers(appliers);
    LOCKSTEP_OK("modify", "history", "pause");
    bank_put(stream, "bank", 1, 10);
    ASSERT_CONTAINS(LOCKSTEP("wait", "accounts", "--lsn", "100", "--timeout", "0.3").err,
                    "queue history: it is paused");
    cr_assert_eq(read_whole(), 0);

    LOCKSTEP_OK("modify", "history", "sync=off");
    bank_await("accounts", "applied_lsn = 100");
    LOCKSTEP_OK("modify", "history", "sync=on");
    bank_put(stream, "bank", 11, 20);
    LOCKSTEP_OK("modify", "bank", "mode=received");
    bank_await("tellers", "applied_lsn = 200");
    cr_assert_eq(bank_sums().history_rows, 0);

    LOCKSTEP_OK("modify", "bank", "mode=atomic", "resume");
    await_applied(20);
    bank_put(stream, "bank", 21, TRANSACTIONS);
    AWAIT(read_whole() == TRANSACTIONS);
}

Test(atomic, a_transaction_larger_than_memory_is_one_commit_on_every_queue)
{
    LOCKSTEP_OK("modify", "bank", "memory_limit_mb=1", "batch_transactions=1");
    struct buf line = {0};
    buf_add_text(&line, "{\"lsn\":15,\"changes\":[");
    for (int i = 0; i < 2000; i++) {
        buf_add_format(&line,
                       "%s{\"op\":\"insert\",\"table\":\"accounts\",\"row\":{\"id\":%d,"
                       "\"owner\":\"%01000d\",\"balance\":1}},{\"op\":\"insert\",\"table\":"
                       "\"history\",\"row\":{\"account\":1,\"teller\":1,\"delta\":1}}",
                       i > 0 ? "," : "", 1000 + i, i);
    }
    buf_add_text(&line, "]}\n");
    scene_write("large.jsonl", buf_text(&line));
    buf_free(&line);
    bank_put(stream, "bank", 1, 1);
    LOCKSTEP_OK("put", "bank", "large.jsonl");
    LOCKSTEP_OK("apply", "accounts", "--once");
    LOCKSTEP_OK("apply", "history", "--once");
    struct process *leader = LOCKSTEP_START("apply", "tellers", "--once");
    for (struct bank_sums sums = {0}; sums.history_rows < 2001;) {
        bool has_ended = !process_running(leader);
        sums = bank_sums();
        cr_assert_eq(sums.accounts, sums.history);
        cr_assert(!has_ended || sums.history_rows == 2001, "%s", process_err(leader));
    }
}

Test(atomic, nothing_is_applied_while_no_applier_can_read_every_queue)
{
    bank_put(stream, "bank", 1, 10);
    LOCKSTEP_OK("modify", "bank", "pause");
    bank_apply_all();
    LOCKSTEP_OK("modify", "bank", "resume");
    cr_assert_eq(rename("lockstep.db.queues/history.db", "away.db"), 0);
    const char *said = LOCKSTEP_EXITS(1, "apply", "accounts", "--once").err;
    ASSERT_CONTAINS(said, "needs an applier that can read every queue: queue history");
    ASSERT_CONTAINS(said, "lockstep modify bank mode=received");
    LOCKSTEP_START("apply", "tellers");
    bank_await("tellers", "last_error LIKE '%can read every queue%'");
    cr_assert_eq(read_whole(), 0);

    cr_assert_eq(rename("away.db", "lockstep.db.queues/history.db"), 0);
    await_applied(10);
    bank_await("tellers", "last_error IS NULL");
}

Test(atomic, a_failover_that_cannot_finish_leaves_the_target_whole)
{
    bank_put(stream, "bank", 1, 40);
    scene_sql(BANK_TARGET, "CREATE UNIQUE INDEX one_row ON history (delta * 0)");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "failover", "bank").err, "queue history stopped at LSN 20");
    cr_assert_eq(read_whole(), 1);
    scene_sql(BANK_TARGET, "DROP INDEX one_row");
    LOCKSTEP_OK("failover", "bank");
    await_applied(40);
}

Test(atomic, a_removed_queue_leaves_the_rounds_and_the_target)
{
    LOCKSTEP_OK("queue", "add", "spare", "--group", "bank", "--tables", "nothing");
    bank_put(stream, "bank", 1, 10);
    LOCKSTEP_OK("apply", "spare", "--once");
    bank_start_appliers(appliers);
    await_applied(10);
    LOCKSTEP_OK("queue", "remove", "spare");
    bank_put(stream, "bank", 11, 20);
    await_applied(20);
    ASSERT_TEXT(scene_query(BANK_TARGET, "SELECT count(*) FROM lockstep_progress"), "3");
}

Test(atomic, is_the_default_except_in_a_configuration_of_version_1)
{
    for (int version = 1; version <= 2; version++) {
        scene_write("new.json",
                    scene_format("{\"version\":%d,\"groups\":{\"v%d\":{\"target\":\"v%d.db\"}}}",
                                 version, version, version));
        LOCKSTEP_OK("config", "import", "new.json");
    }
    LOCKSTEP_OK("group", "create", "new", "--target", "new.db");
    scene_write("all.json", LOCKSTEP_OK("config", "export").out);
    LOCKSTEP_OK("config", "import", "all.json");
    ASSERT_TEXT(control("SELECT mcgname, mode FROM mcgparms ORDER BY 1"),
                "bank|atomic\nnew|atomic\nv1|received\nv2|atomic");

    LOCKSTEP_OK("modify", "history", "agents=1", "commit_order=any");
    const char *out = LOCKSTEP("check", "bank").out;
    ASSERT_CONTAINS(out, "agents has no effect on one queue in mode=atomic");
    ASSERT_CONTAINS(out, "commit_order has no effect in mode=atomic");
}

Test(atomic, status_gives_the_leaders_trouble_for_a_queue_that_waits_on_it)
{
    LOCKSTEP_OK("modify", "bank", "stall_alert_ms=100", "lock_timeout_ms=50");
    LOCKSTEP_START("apply", "accounts");
    bank_await("accounts", "applier_generation > 0");
    LOCKSTEP_START("apply", "tellers");
    LOCKSTEP_START("apply", "history");
    bank_put(stream, "bank", 1, 1);
    await_applied(1);
    sqlite3 *lock = mishap_lock(BANK_TARGET);
    scene_write("one.jsonl", "{\"lsn\":15,\"changes\":[{\"op\":\"insert\",\"table\":\"history\","
                             "\"row\":{\"account\":1,\"teller\":1,\"delta\":0}}]}\n");
    LOCKSTEP_OK("put", "bank", "one.jsonl");
    AWAIT(strstr(LOCKSTEP("status", "bank").out, "queue history keeps failing") != NULL);
    ASSERT_CONTAINS(LOCKSTEP("status", "bank").out, "history   retrying");
    sqlite3_close(lock);
    bank_await("history", "applied_lsn = 15");
}
