/* Kills capture, appliers, source and target at random under pgbench. */
#include "base/clock.h"
#include "tests/support/pgbench.h"
#include "tests/support/report.h"

#include <signal.h>
#include <stdlib.h>

#define DEFAULT_SECONDS 10

TestSuite(pg_chaos, .init = scene_enter, .fini = scene_leave);

enum victim {
    VICTIM_CAPTURE,
    VICTIM_APPLIER,
    VICTIM_SOURCE,
    VICTIM_TARGET,
    VICTIM_COUNT,
};

struct chaos {
    struct pgbench bench;
    struct process *capture;
    struct process *appliers[PGBENCH_QUEUE_COUNT];
    int kills[VICTIM_COUNT];
};

/* Nothing but the test restarts a process, so one that gave up on a lost server is found out. */
static void restart(struct process **process, const char *command, const char *name)
{
    if (*process) {
        cr_assert(process_running(*process), "%s %s has ended: %s", command, name,
                  process_err(*process));
        process_kill(*process, SIGKILL);
    }
    *process = LOCKSTEP_START(command, name, "--spare");
}

static void strike(struct chaos *chaos, enum victim victim)
{
    struct pgbench *bench = &chaos->bench;
    size_t queue = scene_random(PGBENCH_QUEUE_COUNT);
    if (victim == VICTIM_CAPTURE) {
        restart(&chaos->capture, "capture", "bench");
    } else if (victim == VICTIM_APPLIER) {
        restart(&chaos->appliers[queue], "apply", pgbench_queues[queue]);
    } else {
        struct pg_server *server =
            victim == VICTIM_SOURCE ? bench->source_server : bench->target_server;
        pg_server_crash(server);
        pg_server_start(server);
    }
    chaos->kills[victim]++;
}

/* Now and then everything gets to work again, or the next kills would find it only connecting. */
static void await_progress(struct pgbench *bench)
{
    int64_t before = pgbench_sums(bench->target).history_rows;
    AWAIT((pgbench_write(bench), pgbench_sums(bench->target).history_rows > before));
}

Test(pg_chaos, every_table_ends_equal_to_the_source)
{
    long seconds = scene_setting("TEST_CHAOS_SECONDS", DEFAULT_SECONDS);
    scene_seed(20260402);
    struct chaos chaos = {.bench = pgbench_new()};
    struct pgbench *bench = &chaos.bench;
    pgbench_create(bench, "chaos");
    pgbench_await_writes(bench, 1);
    LOCKSTEP_OK("load", "bench");
    restart(&chaos.capture, "capture", "bench");
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        restart(&chaos.appliers[i], "apply", pgbench_queues[i]);
    }
    await_progress(bench);

    /* Each kind is struck once however slow the machine, and then chance decides. */
    int64_t deadline_us = clock_monotonic_us() + seconds * US_PER_SECOND;
    for (uint64_t i = 0; i < VICTIM_COUNT || clock_monotonic_us() < deadline_us; i++) {
        strike(&chaos, (enum victim)(i < VICTIM_COUNT ? i : scene_random(VICTIM_COUNT)));
        if (scene_random(2) == 0) {
            await_progress(bench);
        }
        pgbench_await_writes(bench, 1 + (int64_t)scene_random(150));
    }
    pgbench_assert_equal(bench);
    pgbench_assert_balanced(bench->target);
    ASSERT_TEXT(report_status("recoverable"), "true");
    cr_assert_eq(scene_query_int("lockstep.db", "SELECT count(*) FROM exceptions"), 0);
    cr_log_info("%lld transactions; killed capture %d, appliers %d, source %d and target %d times",
                (long long)pgbench_sums(bench->source).history_rows, chaos.kills[VICTIM_CAPTURE],
                chaos.kills[VICTIM_APPLIER], chaos.kills[VICTIM_SOURCE],
                chaos.kills[VICTIM_TARGET]);
}
