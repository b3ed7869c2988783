/* Routing changes only while every queue is drained to the same LSN. */
#include "tests/support/bank.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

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

static void assert_refused(const char *reason)
{
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "modify", "tellers", "tables-=branches").err, reason);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "queue", "add", "q", "--group", "bank", "--tables", "x").err,
                    reason);
    cr_assert_eq(scene_query_int("lockstep.db", "SELECT count(*) FROM routes"), 4);
}

Test(routing, rule_10_uneven_queues_are_refused)
{
    bank_put(stream, "accounts", 1, 5);
    assert_refused("end at different LSNs");
}

Test(routing, rule_10_queues_that_nothing_drains_are_refused)
{
    bank_put(stream, "bank", 1, 5);
    assert_refused("it has no applier");
    LOCKSTEP_OK("modify", "history", "pause");
    start_appliers();
    assert_refused("it is paused");
}

Test(routing, rule_10_a_new_queue_starts_where_the_group_is_drained)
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
    LOCKSTEP_OK("modify", "tellers", "tables-=branches");
    LOCKSTEP_OK("modify", "history", "tables+=branches");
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
