/* Two sites under pgbench: capture at one; three brokers, four appliers, the control store and the
 * target at the other. */
#include "base/lsn.h"
#include "tests/support/kafka_cluster.h"
#include "tests/support/pgbench.h"
#include "tests/support/report.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_ROUNDS 1

static struct kafka_cluster cluster;
static struct pgbench bench;
static struct pg_server *control_server;
static const char *control;
static struct process *appliers[PGBENCH_QUEUE_COUNT];

static void enter(void)
{
    scene_enter();
    scene_seed(20260601);
    cluster = kafka_cluster_new();
    bench = pgbench_new();
    bench.brokers = cluster.brokers;
    control_server = pg_server_new(NULL);
    control = pg_server_url(control_server, "postgres");
    setenv("LOCKSTEP_CONTROL", control, 1);
    kafka_cluster_await_whole(&cluster);
}

TestSuite(kafka_cluster, .init = enter, .fini = scene_leave);

static void start_group(const char *database)
{
    pgbench_create(&bench, database);
    pgbench_await_writes(&bench, 1);
    LOCKSTEP_OK("load", "bench");
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        appliers[i] = LOCKSTEP_START("apply", pgbench_queues[i]);
    }
}

/* Until every queue has applied a transaction that the source has yet to commit. */
static void await_progress(void)
{
    pgbench_await_writes(&bench, 20);
    lsn_t now = scene_query_int(bench.source, "SELECT pg_current_wal_lsn() - '0/0'::pg_lsn");
    pgbench_await_progress(&bench);
    AWAIT(scene_query_int(control, "SELECT min(applied_lsn) FROM lockstep.mcgsync") > now);
}

static void assert_equal_and_go_on(const char *after)
{
    await_progress();
    pgbench_assert_equal(&bench);
    cr_log_info("equal after %s", after);
    await_progress();
}

Test(kafka_cluster, the_target_equals_the_source_after_each_loss)
{
    start_group("live");
    struct process *capture = LOCKSTEP_START("capture", "bench");
    await_progress();
    const char *checks = LOCKSTEP_OK("check", "bench").out;
    cr_assert_null(strstr(checks, "topic live."), "%s", checks);

    size_t leader = kafka_cluster_leader(&cluster, "live.history");
    process_kill(cluster.processes[leader], SIGKILL);
    assert_equal_and_go_on("killing a broker");
    ASSERT_CONTAINS(LOCKSTEP_OK("check", "bench").out, "only 2 of the 3 replicas");
    kafka_cluster_start(&cluster, leader);

    pg_server_crash(control_server);
    pgbench_await_writes(&bench, 100);
    pg_server_start(control_server);
    assert_equal_and_go_on("killing the control store");

    process_kill(appliers[0], SIGKILL);
    pgbench_await_writes(&bench, 100);
    appliers[0] = LOCKSTEP_START("apply", pgbench_queues[0], "--spare");
    assert_equal_and_go_on("killing an applier");

    struct process *spare = LOCKSTEP_START("apply", pgbench_queues[2], "--spare");
    cr_assert_eq(kill(process_pid(appliers[2]), SIGSTOP), 0);
    await_progress();
    cr_assert_eq(kill(process_pid(appliers[2]), SIGCONT), 0);
    process_expect(process_wait(appliers[2]), 4, __FILE__, __LINE__);
    assert_equal_and_go_on("freezing an applier");
    process_expect(process_kill(spare, SIGTERM), 0, __FILE__, __LINE__);
    process_expect(process_kill(capture, SIGTERM), 0, __FILE__, __LINE__);
}

Test(kafka_cluster, a_failover_waits_for_brokers_that_are_down)
{
    start_group("outage");
    struct process *capture = LOCKSTEP_START("capture", "bench");
    await_progress();
    for (size_t i = 0; i < KAFKA_CLUSTER_SIZE; i++) {
        process_kill(cluster.processes[i], SIGKILL);
    }
    AWAIT(scene_query_int(control,
                          "SELECT count(*) FROM lockstep.mcgsync WHERE last_error IS NULL") == 0);
    ASSERT_CONTAINS(LOCKSTEP("status").out, "cannot reach kafka://");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "failover", "bench").err, "--without");
    for (size_t i = 0; i < KAFKA_CLUSTER_SIZE; i++) {
        kafka_cluster_start(&cluster, i);
    }
    kafka_cluster_await_whole(&cluster);
    await_progress();
    pgbench_assert_equal(&bench);
    process_expect(process_kill(capture, SIGTERM), 0, __FILE__, __LINE__);
}

static lsn_t published(size_t queue)
{
    return scene_query_int(
        control, scene_format("SELECT max_cmt_lsn FROM lockstep.mcgsync WHERE recvq = '%s'",
                              pgbench_queues[queue]));
}

static void lose_the_source_site(int round)
{
    start_group(scene_format("round%d", round));
    int64_t loaded_rows = pgbench_sums(bench.target).history_rows;
    struct process *captures[PGBENCH_QUEUE_COUNT];
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        captures[i] = LOCKSTEP_START("capture", pgbench_queues[i]);
    }
    await_progress();

    size_t behind = scene_random(PGBENCH_QUEUE_COUNT);
    size_t ahead = (behind + 1) % PGBENCH_QUEUE_COUNT;
    process_kill(captures[behind], SIGKILL);
    pgbench_await_writes(&bench, 5 + (int64_t)scene_random(100));
    lsn_t now = scene_query_int(bench.source, "SELECT pg_current_wal_lsn() - '0/0'::pg_lsn");
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        AWAIT(i == behind || published(i) > now);
    }
    pg_server_crash(bench.source_server);
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        process_kill(captures[i], SIGKILL);
        if (scene_random(4) == 0) {
            process_kill(appliers[i], SIGKILL);
        }
    }

    const char *report = LOCKSTEP_OK("failover", "bench", "--json").out;
    ASSERT_FIELD(report, "consistent", "true");
    ASSERT_FIELD(report, scene_format("stranded.%s", pgbench_queues[behind]), "0");
    cr_assert_str_neq(report_field(report, scene_format("stranded.%s", pgbench_queues[ahead])),
                      "0");
    pgbench_assert_balanced(bench.target);
    cr_assert_gt(pgbench_sums(bench.target).history_rows, loaded_rows);

    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        process_kill(appliers[i], SIGTERM);
    }
    pg_server_start(bench.source_server);
    pgbench_stop_writing(&bench);
    struct outcome drop;
    AWAIT((drop = LOCKSTEP("group", "drop", "bench")).code != 4);
    process_expect(drop, 0, __FILE__, __LINE__);
}

Test(kafka_cluster, losing_the_source_site_with_one_feed_behind_fails_over_consistently)
{
    long rounds = scene_setting("TEST_FAILOVER_ROUNDS", DEFAULT_ROUNDS);
    for (int round = 1; round <= rounds; round++) {
        lose_the_source_site(round);
        cr_log_info("round %d of %ld: the sums agree", round, rounds);
    }
}
