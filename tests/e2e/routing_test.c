/* Routing changes only while every queue ends at the same LSN. */
#include "tests/support/bank.h"
#include "tests/support/process.h"
#include "tests/support/report.h"

static const struct bank_stream *stream;

static void set_up(void)
{
    stream = bank_enter(10, 40, NULL);
}

TestSuite(routing, .init = set_up, .fini = scene_leave);

static void await_all(const char *condition)
{
    const char *query = scene_format("SELECT min(%s) FROM mcgsync", condition);
    AWAIT(scene_query_int("lockstep.db", query) == 1);
}

static void start_appliers(void)
{
    for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
        LOCKSTEP_START("apply", bank_queues[i]);
    }
    await_all("applier_generation > 0");
}

static const char *queue_of_branches(void)
{
    return scene_query("lockstep.db", "SELECT recvq FROM routes WHERE pattern = 'branches'");
}

/* Leaves LSNs up to 200 unapplied on queue tellers, and those up to 400 on history. */
static void move_with_backlog(void)
{
    LOCKSTEP_OK("modify", "bank", "mode=received");
    bank_put(stream, "bank", 1, 20);
    LOCKSTEP_OK("modify", "history", "tables+=branches");
    bank_put(stream, "bank", 21, 40);
}

Test(routing, rule_10_uneven_queues_that_nothing_feeds_are_refused)
{
    bank_put(stream, "accounts", 1, 5);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "modify", "history", "tables+=branches").err,
                    "nothing is feeding it");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "queue", "add", "q", "--group", "bank", "--tables", "x").err,
                    "end at different LSNs");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "modify", "history", "tables+=x", "skiptrans=10").err,
                    "cannot be combined");
    ASSERT_TEXT(queue_of_branches(), "tellers");
}

/* The first producer's heartbeat is the highest LSN, and the second passes it with a transaction.
 */
Test(routing, rule_10_producers_that_are_behind_catch_up_first)
{
    struct process *producers[BANK_QUEUE_COUNT];
    start_appliers();
    for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
        producers[i] = LOCKSTEP_START("put", bank_queues[i]);
        process_send(producers[i], bank_lines(stream, 1, 5));
    }
    process_send(producers[0], "{\"lsn\":55}\n");
    await_all("max_cmt_lsn = CASE recvq WHEN 'accounts' THEN 55 ELSE 50 END");
    struct process *move = LOCKSTEP_START("modify", "history", "tables+=branches");
    AWAIT(scene_query_int("lockstep.db", "SELECT coalesce(hold_lsn, 0) FROM mcgparms") == 55);
    await_all("producer_generation = (SELECT generation FROM mcgparms)");
    process_send(producers[2], "{\"lsn\":57}\n");
    bank_await(bank_queues[2], "max_cmt_lsn = 55");
    for (size_t i = 0; i < BANK_QUEUE_COUNT; i++) {
        process_send(producers[i], bank_lines(stream, 6, 40));
    }
    cr_assert_eq(process_wait(move).code, 0);
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT recvq || lsn FROM moves"), "tellers60");
    await_all("applied_lsn = 400");
    bank_assert_at(stream, 400);
}

Test(routing, rule_10_the_new_queue_waits_for_the_old_ones_backlog)
{
    move_with_backlog();
    ASSERT_TEXT(queue_of_branches(), "history");
    LOCKSTEP_OK("modify", "tellers", "pause");
    start_appliers();
    await_all("max_cmt_lsn = 400");
    bank_await("history", "applied_lsn = 200");
    ASSERT_CONTAINS(LOCKSTEP("status", "bank").out, "at LSN 200 waits for queue tellers");
    ASSERT_TEXT(report_status("recoverable"), "true");
    cr_assert_eq(bank_sums().branches, 0);
    LOCKSTEP_OK("modify", "tellers", "resume");
    await_all("applied_lsn = 400");
    bank_assert_at(stream, 400);
}

Test(routing, rule_10_a_failover_keeps_the_order_even_without_the_control_store)
{
    move_with_backlog();
    scene_write("bank.json", LOCKSTEP_OK("config", "export").out);
    LOCKSTEP_OK("apply", "history", "--once");
    scene_sql("lockstep.db", "PRAGMA wal_checkpoint(TRUNCATE)");
    cr_assert_eq(
        process_wait(process_start(ARGV("sh", "-c", "rm -f lockstep.db lockstep.db-*"))).code, 0);
    LOCKSTEP_OK("config", "import", "bank.json");
    LOCKSTEP_OK("failover", "bank");
    bank_assert_at(stream, 400);
}

Test(routing, rule_10_the_target_confirms_that_the_old_queue_is_through)
{
    move_with_backlog();
    scene_sql("lockstep.db", "UPDATE mcgsync SET max_cmt_lsn = 400;"
                             "UPDATE mcgsync SET applied_lsn = 200 WHERE recvq = 'tellers'");
    LOCKSTEP_START("apply", "history");
    bank_await("history", "last_error LIKE '%lacks what queue tellers has%'");
    cr_assert_eq(bank_sums().branches, 0);
}

Test(routing, discarding_the_backlog_of_tables_that_have_moved_diverges_the_group)
{
    bank_put(stream, "bank", 1, 20);
    LOCKSTEP_OK("modify", "history", "tables+=branches,tellers");
    LOCKSTEP_EXITS(3, "queue", "remove", "tellers");
    ASSERT_CONTAINS(LOCKSTEP_OK("queue", "remove", "tellers", "--force").err, "has diverged");
}

Test(routing, rule_10_a_queue_that_joined_above_a_failover_point_misses_nothing)
{
    LOCKSTEP_OK("modify", "bank", "applyupto=100");
    bank_put(stream, "bank", 1, 20);
    LOCKSTEP_OK("queue", "add", "branches", "--group", "bank", "--tables", "branches");
    LOCKSTEP_OK("failover", "bank");
    bank_assert_at(stream, 100);
    LOCKSTEP_OK("modify", "bank", "purgeq", "reopen", "trust");
    LOCKSTEP_OK("modify", "bank", "applyupto=none");
    bank_put(stream, "bank", 11, 40);
    LOCKSTEP_OK("failover", "bank");
    bank_assert_at(stream, 400);
}

Test(routing, rule_10_a_new_queue_starts_where_the_others_end)
{
    bank_put(stream, "bank", 1, 20);
    bank_apply_all();
    LOCKSTEP_OK("modify", "tellers", "tables-=Branches");
    ASSERT_CONTAINS(
        LOCKSTEP_OK("queue", "add", "branches", "--group", "bank", "--tables", "branches").out,
        "after LSN 200");
    bank_put(stream, "bank", 1, 40);
    bank_apply_all();
    bank_assert_at(stream, 200);
    LOCKSTEP_OK("apply", "branches", "--once");
    bank_apply_all();
    bank_assert_at(stream, 400);
}

Test(routing, rule_10_a_table_moves_under_a_running_producer)
{
    LOCKSTEP_OK("modify", "bank", "mode=received");
    start_appliers();
    struct process *producer = LOCKSTEP_START("put", "bank");
    process_send(producer, bank_lines(stream, 1, 20));
    await_all("max_cmt_lsn = 200");
    LOCKSTEP_OK("modify", "history", "tables+=branches");
    bank_await("tellers", "applied_lsn = 200");
    LOCKSTEP_OK("modify", "tellers", "pause");
    process_send(producer, bank_lines(stream, 21, 40));
    AWAIT(bank_sums().branches == bank_expected(stream, 400).branches);
    cr_assert_eq(bank_sums().tellers, bank_expected(stream, 200).tellers);
    LOCKSTEP_OK("modify", "tellers", "resume");
    cr_assert_eq(process_wait(producer).code, 0);
    await_all("applied_lsn = 400");
    bank_assert_at(stream, 400);
}

Test(routing, rule_10_a_running_producer_feeds_a_new_queue)
{
    LOCKSTEP_OK("modify", "tellers", "tables-=branches", "tables+=b*");
    start_appliers();
    struct process *producer = LOCKSTEP_START("put", "bank");
    process_send(producer, bank_lines(stream, 1, 20));
    await_all("max_cmt_lsn = 200");
    LOCKSTEP_OK("queue", "add", "branches", "--group", "bank", "--tables", "branches");
    LOCKSTEP_START("apply", "branches");
    process_send(producer, bank_lines(stream, 21, 40));
    await_all("applied_lsn = 400");
    bank_assert_at(stream, 400);
}

Test(routing, a_running_producer_ignores_a_table_once_modify_returns)
{
    struct process *producer = LOCKSTEP_START("put", "bank");
    await_all("producer_generation > 0");
    LOCKSTEP_OK("modify", "bank", "ignore_tables=scratch");
    process_send(producer,
                 "{\"lsn\":1,\"changes\":[{\"op\":\"truncate\",\"table\":\"scratch\"}]}\n");
    cr_assert_eq(process_wait(producer).code, 0);
}

Test(routing, a_failed_over_group_keeps_its_routing)
{
    bank_put(stream, "bank", 1, 5);
    LOCKSTEP_OK("failover", "bank");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "modify", "history", "tables+=x").err, "reopen");
    LOCKSTEP_OK("modify", "bank", "purgeq", "reopen", "trust");
    LOCKSTEP_OK("modify", "history", "tables+=x");
}
