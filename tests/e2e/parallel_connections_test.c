/* The agents' connections, as the target sees them. */
#include "tests/support/stage.h"

TestSuite(parallel_connections, .init = stage_enter, .fini = stage_leave);

/* Applies one more transaction, and returns the server process that did. */
static int64_t apply_one(void)
{
    static int n;
    stage_update("t0", 1, ++n);
    stage_put();
    AWAIT(stage_number("SELECT n FROM t0 WHERE id = 1") == n);
    return stage_number("SELECT last_value FROM writer");
}

Test(parallel_connections, are_kept_as_the_setting_says_and_it_changes_live)
{
    stage_create(stage_target(), ARGV("t*"));
    scene_sql(stage_target(), "CREATE SEQUENCE writer");
    stage_check("t0", "setval('public.writer', pg_backend_pid()) > 0");
    LOCKSTEP_OK("modify", "g", "agents=1", "idle_timeout_ms=1");
    LOCKSTEP_START("apply", "q0");
    int64_t resident = apply_one();
    cr_assert_eq(apply_one(), resident);
    cr_assert_eq(stage_connections(scene_format("pid = %d", (int)resident)), 1);

    LOCKSTEP_OK("modify", "g", "connections=demand", "idle_timeout_ms=600000");
    AWAIT(stage_connections("true") == 0);
    int64_t demanded = apply_one();
    cr_assert_neq(apply_one(), demanded);
    AWAIT(stage_connections("true") == 0);

    LOCKSTEP_OK("modify", "g", "connections=idle");
    int64_t idle = apply_one();
    cr_assert_eq(apply_one(), idle);
    LOCKSTEP_OK("modify", "g", "idle_timeout_ms=50");
    AWAIT(stage_connections("true") == 0);
    cr_assert_neq(apply_one(), idle);
    AWAIT(stage_connections("true") == 0);
}

static void put_to_every_table(int rows)
{
    for (int i = 0; i < rows * STAGE_TABLES; i++) {
        stage_insert(scene_format("t%d", i % STAGE_TABLES), 100 + i);
    }
    stage_put();
}

static int64_t inserted(void)
{
    return stage_number("SELECT count(*) FROM (TABLE t0 UNION ALL TABLE t1 UNION ALL TABLE t2"
                        " UNION ALL TABLE t3) t WHERE id >= 100");
}

static int64_t inserted_within(int64_t connections)
{
    cr_assert_leq(stage_connections("true"), connections);
    return inserted();
}

Test(parallel_connections, fewer_than_queues_are_shared_and_never_exceeded)
{
    stage_create(stage_target(), ARGV("t0", "t1", "t2", "t3"));
    LOCKSTEP_OK("modify", "g", "max_connections=2", "batch_transactions=2");
    for (int i = 0; i < STAGE_TABLES; i++) {
        /* The server looks too, at every row: one connection too many stops the queue. */
        stage_check(scene_format("t%d", i), "(SELECT count(*) <= 2 FROM pg_stat_activity"
                                            " WHERE application_name LIKE 'lockstep%')");
    }
    put_to_every_table(30);
    for (int i = 0; i < STAGE_TABLES; i++) {
        LOCKSTEP_START("apply", scene_format("q%d", i));
    }
    AWAIT(inserted_within(2) == 120);
    cr_assert_eq(scene_query_int("lockstep.db", "SELECT count(*) FROM exceptions"), 0);
}

Test(parallel_connections, waiting_for_one_times_out_and_is_retried)
{
    stage_create(stage_target(), ARGV("t0", "t1"));
    LOCKSTEP_OK("modify", "g", "max_connections=1", "lock_timeout_ms=600000", "sync=off");
    LOCKSTEP_OK("modify", "q1", "connect_timeout_ms=30");
    struct sql *holder = stage_hold("LOCK t0 IN SHARE MODE");
    stage_insert("t0", 100);
    stage_insert("t1", 100);
    stage_put();
    LOCKSTEP_START("apply", "q0");
    AWAIT(stage_connections(STAGE_BLOCKED) == 1);
    struct process *waiter = LOCKSTEP_START("apply", "q1");
    AWAIT(strstr(process_err(waiter), "that max_connections allows are busy") != NULL);
    cr_assert_eq(inserted_within(1), 0);
    stage_release(holder);
    AWAIT(inserted_within(1) == 2);
}

Test(parallel_connections, a_target_that_refuses_more_only_slows_the_queue)
{
    scene_sql(stage_target(), "CREATE ROLE few LOGIN; GRANT ALL ON DATABASE target TO few;"
                              "GRANT ALL ON t0, t1, t2, t3 TO few;"
                              "ALTER ROLE few SET session_replication_role = replica");
    stage_create(scene_format("postgresql://few%s", strchr(stage_target(), '@')), ARGV("t*"));
    LOCKSTEP_OK("modify", "g", "agents=6", "batch_transactions=2");
    stage_check("t0", "pg_sleep(0.005) IS NOT NULL");
    put_to_every_table(50);
    scene_sql(stage_target(), "ALTER ROLE few CONNECTION LIMIT 1");
    LOCKSTEP_OK("apply", "q0", "--once");
    cr_assert_eq(inserted(), 200);
}
