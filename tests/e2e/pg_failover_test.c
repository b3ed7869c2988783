/* The source dies under pgbench while each queue's own capture has got to a different place. */
#include "base/lsn.h"
#include "tests/support/pgbench.h"
#include "tests/support/report.h"

#include <signal.h>
#include <stdlib.h>

#define DEFAULT_ROUNDS 3

TestSuite(pg_failover, .init = scene_enter, .fini = scene_leave);

static lsn_t published(const char *queue)
{
    return scene_query_int(
        "lockstep.db", scene_format("SELECT max_cmt_lsn FROM mcgsync WHERE recvq = '%s'", queue));
}

static void await_past_the_present(const struct pgbench *bench, const char *queue)
{
    lsn_t now = scene_query_int(bench->source, "SELECT pg_current_wal_lsn() - '0/0'::pg_lsn");
    AWAIT(published(queue) > now);
}

/* Cuts one to three feeds, each at a moment of its own, and may let them start to catch up. The
 * first stays cut, and the last is never touched. */
static void lag_unevenly(struct pgbench *bench, struct process **captures)
{
    size_t first = scene_random(PGBENCH_QUEUE_COUNT);
    size_t cuts = 1 + scene_random(PGBENCH_QUEUE_COUNT - 1);
    for (size_t i = 0; i < cuts; i++) {
        size_t queue = (first + i) % PGBENCH_QUEUE_COUNT;
        process_kill(captures[queue], SIGKILL);
        captures[queue] = NULL;
        pgbench_await_writes(bench, 5 + (int64_t)scene_random(60));
    }
    await_past_the_present(bench,
                           pgbench_queues[(first + PGBENCH_QUEUE_COUNT - 1) % PGBENCH_QUEUE_COUNT]);
    for (size_t i = 1; i < cuts; i++) {
        size_t queue = (first + i) % PGBENCH_QUEUE_COUNT;
        if (scene_random(2) == 0) {
            captures[queue] = LOCKSTEP_START("capture", pgbench_queues[queue]);
        }
    }
    pgbench_await_writes(bench, (int64_t)scene_random(60));
}

static void assert_was_uneven(const char *report)
{
    int64_t least = INT64_MAX;
    int64_t most = 0;
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        const char *field = report_field(report, scene_format("stranded.%s", pgbench_queues[i]));
        int64_t stranded = strtoll(field, NULL, 10);
        least = stranded < least ? stranded : least;
        most = stranded > most ? stranded : most;
    }
    cr_assert(least == 0 && most > 0, "the feeds were even: %s", report);
}

static void play_round(struct pgbench *bench, int round)
{
    pgbench_create(bench, scene_format("round%d", round));
    pgbench_await_writes(bench, 1);
    struct process *run = LOCKSTEP_START("run", "bench", "--no-capture");
    pgbench_await_loaded();
    int64_t loaded_rows = pgbench_sums(bench->target).history_rows;
    pgbench_await_writes(bench, 1);
    struct process *captures[PGBENCH_QUEUE_COUNT];
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        captures[i] = LOCKSTEP_START("capture", pgbench_queues[i]);
    }
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        await_past_the_present(bench, pgbench_queues[i]);
    }
    lag_unevenly(bench, captures);
    pg_server_crash(bench->source_server);
    if (scene_random(2) == 0) {
        process_kill(run, SIGKILL);
    }

    const char *report = LOCKSTEP_OK("failover", "bench", "--json").out;
    ASSERT_FIELD(report, "consistent", "true");
    assert_was_uneven(report);
    pgbench_assert_balanced(bench->target);
    cr_assert_gt(pgbench_sums(bench->target).history_rows, loaded_rows);

    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        if (captures[i]) {
            process_wait(captures[i]);
        }
    }
    if (process_running(run)) {
        process_expect(process_kill(run, SIGTERM), 0, __FILE__, __LINE__);
    }
    pg_server_start(bench->source_server);
    pgbench_stop_writing(bench);
    AWAIT(LOCKSTEP("group", "drop", "bench").code != 4);
    cr_assert_eq(scene_query_int(bench->source, "SELECT count(*) FROM pg_replication_slots"), 0);
}

Test(pg_failover, the_four_sums_agree_after_the_source_is_killed)
{
    long rounds = scene_setting("TEST_FAILOVER_ROUNDS", DEFAULT_ROUNDS);
    scene_seed(20260401);
    struct pgbench bench = pgbench_new();
    for (int round = 1; round <= rounds; round++) {
        play_round(&bench, round);
        cr_log_info("round %d of %ld: the sums agree", round, rounds);
    }
}
