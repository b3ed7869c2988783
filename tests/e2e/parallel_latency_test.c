/* Each cause of delay at a PostgreSQL target shows under its own name. The causes last a known
 * least time, so only lower bounds are asserted. */
#include "db/postgres.h"
#include "tests/support/stage.h"

#include <signal.h>

TestSuite(parallel_latency, .init = stage_enter, .fini = stage_leave);

/* `condition` is on latency_breakdown. Clears the monitor rows for the next case. */
static void assert_breakdown(const char *condition)
{
    const char *query = scene_format("SELECT %s FROM latency_breakdown", condition);
    cr_assert(scene_query_int("lockstep.db", query), "%s: %s", condition,
              scene_query("lockstep.db", "SELECT * FROM latency_breakdown"));
    cr_assert_eq(
        scene_query_int("lockstep.db",
                        "SELECT count(*) FROM applymon WHERE NOT ("
                        " abs(apply_latency - dependency_delay - mcgsync_delay - workq_wait_time"
                        "     - retry_time - dbms_time) < 1e-6 AND min(dependency_delay,"
                        " mcgsync_delay, workq_wait_time, retry_time, dbms_time) >= 0)"),
        0);
    scene_sql("lockstep.db", "DELETE FROM applymon");
}

static void apply_twelve(const char *table, int rows, const char *agents)
{
    for (int i = 0; i < 12; i++) {
        stage_update(table, 1 + i % rows, i);
    }
    stage_put();
    LOCKSTEP_OK("modify", "g", agents);
    LOCKSTEP_OK("apply", "q0", "--once");
}

Test(parallel_latency, hot_rows_few_agents_and_a_slow_target_are_told_apart)
{
    stage_create(stage_target(), ARGV("t*"));
    LOCKSTEP_OK("modify", "g", "batch_transactions=1", "monitor_interval_ms=20");
    stage_check("t0", "pg_sleep(0.02) IS NOT NULL");
    stage_check("t1", "pg_sleep(0.15) IS NOT NULL");

    /* On average each waits for five and a half others. */
    apply_twelve("t0", 1, "agents=4");
    assert_breakdown("dependency_delay >= 100 AND dependency_delay > workq_wait_time");
    apply_twelve("t0", 12, "agents=1");
    assert_breakdown("workq_wait_time >= 100 AND dependency_delay = 0 AND retry_time = 0");
    apply_twelve("t1", 12, "agents=12");
    assert_breakdown("dbms_time >= 150 AND dependency_delay = 0 AND retry_time = 0");
}

Test(parallel_latency, a_deadlock_is_retried_and_is_retry_time)
{
    stage_create(stage_target(), ARGV("t*"));
    LOCKSTEP_OK("modify", "g", "lock_timeout_ms=600000");
    stage_check("t0", "concat(pg_advisory_xact_lock(1), pg_advisory_xact_lock(2)) IS NOT NULL");
    struct sql *gate = stage_hold("SELECT pg_advisory_xact_lock(1)");
    struct sql *rival = stage_hold("SELECT pg_advisory_xact_lock(2)");
    stage_update("t0", 1, 7);
    stage_put();
    struct process *applier = LOCKSTEP_START("apply", "q0");
    AWAIT(stage_connections("wait_event = 'advisory'") == 1);

    /* The gate lets the agent be the one that closes the cycle, and so the one that is failed. */
    cr_assert(PQsendQuery(postgres_handle(rival), "LOCK t0"));
    AWAIT(stage_number("SELECT count(*) FROM pg_locks WHERE NOT granted") == 2);
    stage_release(gate);
    AWAIT(strstr(process_err(applier), "deadlock detected") != NULL);
    stage_release(rival);
    LOCKSTEP_OK("wait", "g", "--timeout", "60");
    cr_assert_eq(stage_number("SELECT n FROM t0 WHERE id = 1"), 7);
    cr_assert_eq(process_kill(applier, SIGTERM).code, 0);
    assert_breakdown("retry_time >= 100");
}
