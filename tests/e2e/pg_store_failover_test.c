/* The target or the control store fails over to an asynchronous standby that lacks its last
 * commits. */
#include "tests/support/pg_standby.h"
#include "tests/support/pgbench.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define KEPT_FROM "SELECT min(keep_from_lsn) FROM mcgsync"

TestSuite(store_failover, .init = scene_enter, .fini = scene_leave);

static void replace(struct pg_server *primary, struct pg_server *stopped_standby)
{
    pg_server_crash(primary);
    pg_server_start(stopped_standby);
    pg_server_promote(stopped_standby);
}

static int64_t frames_kept(void)
{
    return scene_query_int(pgbench_store("history"), "SELECT count(*) FROM frames");
}

Test(store_failover, a_promoted_target_gets_what_it_lacks_from_the_queues)
{
    struct pgbench bench = pgbench_new();
    pgbench_create(&bench, "bench");
    struct pg_server *standby = pg_server_new_standby(bench.target_server, "standby", NULL);
    LOCKSTEP_OK("modify", "bench", "heartbeat_ms=50",
                scene_format("target=%s", pg_standby_url(standby, bench.target_server, "bench")));
    struct process *run = LOCKSTEP_START("run", "bench");
    pgbench_await_loaded();
    pgbench_await_writes(&bench, 100);
    pgbench_assert_equal(&bench);
    AWAIT(scene_query_int("lockstep.db", KEPT_FROM) > 1 && frames_kept() == 0);

    pg_server_stop(standby);
    pgbench_await_writes(&bench, 300);
    pgbench_await_progress(&bench);
    process_kill(run, SIGKILL);
    LOCKSTEP_START("run", "bench");
    pgbench_await_writes(&bench, 300);
    pgbench_await_progress(&bench);
    replace(bench.target_server, standby);
    bench.target = pg_server_url(standby, "bench");
    pgbench_await_progress(&bench);
    pgbench_assert_equal(&bench);
    AWAIT(frames_kept() == 0);
    LOCKSTEP_OK("failover", "bench", "--dry-run");
}

Test(store_failover, a_promoted_target_that_was_not_known_stops_the_queues)
{
    struct pgbench bench = pgbench_new();
    pgbench_create(&bench, "bench");
    LOCKSTEP_OK("load", "bench");
    struct pg_server *standby = pg_server_new_standby(bench.target_server, "standby", NULL);
    pg_server_stop(standby);
    AWAIT(scene_query_int(bench.target, "SELECT count(*) FROM pg_stat_replication") == 0);
    scene_sql(bench.target, "SELECT pg_drop_replication_slot('standby')");
    LOCKSTEP_OK("modify", "bench", "heartbeat_ms=50",
                scene_format("target=%s", pg_standby_url(standby, bench.target_server, "bench")));
    LOCKSTEP_START("run", "bench");
    pgbench_await_writes(&bench, 50);
    pgbench_assert_equal(&bench);
    AWAIT(frames_kept() == 0);
    replace(bench.target_server, standby);
    pgbench_await_writes(&bench, 10);
    AWAIT(scene_query_int("lockstep.db", "SELECT count(*) FROM mcgsync WHERE stopped = 1"
                                         " AND last_error LIKE '%queue has deleted%'") > 0);
    LOCKSTEP_EXITS(3, "failover", "bench", "--dry-run");
    bench.target = pg_server_url(standby, "bench");
    LOCKSTEP_OK("verify", "bench", "--repair");
    pgbench_await_writes(&bench, 10);
    pgbench_assert_equal(&bench);
}

static bool reports_loss(void)
{
    return strstr(LOCKSTEP("status", "bench").out, "control store has lost commits") != NULL;
}

static struct pg_server *add_control_standby(struct pg_server *primary, const char *name)
{
    struct pg_server *standby = pg_server_new_standby(primary, name, NULL);
    setenv("LOCKSTEP_CONTROL", pg_standby_url(primary, standby, "postgres"), 1);
    return standby;
}

Test(store_failover, a_promoted_control_store_goes_on_and_says_if_it_has_lost_commits)
{
    struct pgbench bench = pgbench_new();
    struct pg_server *first = pg_server_new(NULL);
    struct pg_server *second = add_control_standby(first, "second");
    pgbench_create(&bench, "bench");
    LOCKSTEP_OK("modify", "bench", "heartbeat_ms=50");
    struct process *run = LOCKSTEP_START("run", "bench");
    pgbench_await_writes(&bench, 20);
    pgbench_assert_equal(&bench);
    pgbench_await_writes(&bench, 20);
    pg_standby_await_replay(first, second);
    pg_server_crash(first);
    pg_server_promote(second);
    pgbench_await_progress(&bench);
    pgbench_assert_equal(&bench);
    LOCKSTEP_OK("failover", "bench", "--dry-run");
    process_kill(run, SIGKILL);

    /* A running applier has seen the change that is lost. */
    struct pg_server *third = add_control_standby(second, "third");
    run = LOCKSTEP_START("run", "bench");
    pgbench_await_writes(&bench, 20);
    pgbench_await_progress(&bench);
    pg_standby_await_replay(second, third);
    pg_server_stop(third);
    LOCKSTEP_OK("modify", "bench", "heartbeat_ms=60");
    replace(second, third);
    AWAIT(reports_loss());
    pgbench_await_progress(&bench);
    pgbench_assert_equal(&bench);
    LOCKSTEP_OK("verify", "bench", "--repair");
    cr_assert_not(reports_loss());
    process_kill(run, SIGKILL);

    /* With nothing running, the target has. */
    struct pg_server *fourth = add_control_standby(third, "fourth");
    pg_server_stop(fourth);
    LOCKSTEP_OK("modify", "bench", "sequence_gap=7");
    replace(third, fourth);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "bench").err, "control store has lost commits");
}
