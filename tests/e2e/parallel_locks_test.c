/* What goes on, and what ends, while agents are blocked at a PostgreSQL target. */
#include "tests/support/freeze.h"
#include "tests/support/stage.h"

#include <signal.h>

static void set_up(void)
{
    stage_enter();
    stage_create(stage_target(), ARGV("t*"));
}

TestSuite(parallel_locks, .init = set_up, .fini = stage_leave);

static void put_pairs(int first_id, int count)
{
    for (int id = first_id; id < first_id + count; id++) {
        stage_insert("t0", id);
        stage_insert("t1", id);
    }
    stage_put();
}

static void await_rows(const char *table, int count)
{
    const char *query = scene_format("SELECT count(*) FROM %s WHERE id >= 100", table);
    AWAIT(stage_number(query) == count);
}

Test(parallel_locks, agents_per_table_keeps_agents_for_other_tables)
{
    LOCKSTEP_OK("modify", "g", "agents_per_table=2", "lock_timeout_ms=600000",
                "batch_transactions=1");
    struct sql *holder = stage_hold("LOCK t0");
    /* Enough blocked work that looking past it a little at each poll would run out the wait. */
    for (int id = 1000; id < 1800; id++) {
        stage_insert("t0", id);
    }
    put_pairs(100, 50);
    LOCKSTEP_START("apply", "q0");
    await_rows("t1", 50);
    AWAIT(stage_connections(STAGE_BLOCKED) == 2);
    LOCKSTEP_OK("modify", "g", "batch_transactions=100");
    stage_release(holder);
    await_rows("t0", 850);
}

Test(parallel_locks, a_lock_timeout_frees_even_the_only_agent)
{
    /* Longer than the first pauses, so that some blocked transaction is always due again. */
    LOCKSTEP_OK("modify", "g", "agents=1", "lock_timeout_ms=60");
    struct sql *holder = stage_hold("LOCK t0");
    LOCKSTEP_START("apply", "q0");
    for (int round = 1; round <= 4; round++) {
        put_pairs(100 * round, 100);
        await_rows("t1", 100 * round);
    }
    stage_release(holder);
    await_rows("t0", 400);
}

/* Returns once an agent has written a row of t1 and waits, in the same batch, for one of t0. */
static struct process *start_blocked(struct sql **holder)
{
    LOCKSTEP_OK("modify", "g", "lock_timeout_ms=600000");
    *holder = stage_hold("SELECT FROM t0 WHERE id = 1 FOR UPDATE");
    stage_insert("t1", 100);
    stage_update("t0", 1, 7);
    stage_put();
    struct process *applier = LOCKSTEP_START("apply", "q0");
    AWAIT(stage_connections(STAGE_BLOCKED) == 1);
    return applier;
}

Test(parallel_locks, sigterm_cancels_a_wait_for_a_lock)
{
    struct sql *holder = NULL;
    struct outcome outcome = process_kill(start_blocked(&holder), SIGTERM);
    cr_assert_eq(outcome.code, 0);
    cr_assert_null(strstr(outcome.err, "retrying"), "%s", outcome.err);
    /* Had the applier only exited, its server process would wait for as long as the lock lasts. */
    AWAIT(stage_connections("true") == 0);
    stage_release(holder);
    LOCKSTEP_OK("apply", "q0", "--once");
    cr_assert_eq(stage_number("SELECT n FROM t0 WHERE id = 1"), 7);
    await_rows("t1", 1);
}

Test(parallel_locks, a_frozen_applier_is_fenced_and_writes_nothing_on_waking)
{
    struct sql *holder = NULL;
    struct process *applier = start_blocked(&holder);
    const char *its_backend = scene_format(
        "pid = %d", (int)stage_number("SELECT pid FROM pg_stat_activity WHERE " STAGE_BLOCKED));
    freeze(process_pid(applier));
    struct process *failover = LOCKSTEP_START("failover", "g");
    AWAIT(stage_connections(its_backend) == 0);
    stage_release(holder);
    process_expect(process_wait(failover), 0, __FILE__, __LINE__);
    cr_assert_eq(stage_number("SELECT n FROM t0 WHERE id = 1"), 7);
    await_rows("t1", 1);

    scene_sql(stage_target(), "UPDATE t0 SET n = 8 WHERE id = 1; DELETE FROM t1 WHERE id = 100");
    cr_assert_eq(kill(process_pid(applier), SIGCONT), 0);
    AWAIT(strstr(process_err(applier), "has failed over") != NULL);
    cr_assert_eq(process_kill(applier, SIGTERM).code, 0);
    cr_assert_eq(stage_number("SELECT n FROM t0 WHERE id = 1"), 8);
    cr_assert_eq(stage_number("SELECT count(*) FROM t1 WHERE id = 100"), 0);
}
