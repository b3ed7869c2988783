/* Under pgbench, with the control store on a server: processes freeze or die, and so does it. */
#include "base/clock.h"
#include "coordinator/store/control.h"
#include "db/postgres.h"
#include "tests/support/freeze.h"
#include "tests/support/pgbench.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static struct pgbench bench;
static struct pg_server *control_server;
static const char *control;

static void enter(void)
{
    scene_enter();
    bench = pgbench_new();
    control_server = pg_server_new(NULL);
    control = pg_server_url(control_server, "postgres");
    setenv("LOCKSTEP_CONTROL", control, 1);
    pgbench_create(&bench, "postgres");
    LOCKSTEP_OK("load", "bench");
    pgbench_write(&bench);
}

TestSuite(spare, .init = enter, .fini = scene_leave);

static void await_words(struct process *process, const char *words)
{
    AWAIT(strstr(process_err(process), words) != NULL);
}

static pid_t child_of(struct process *run, const char *job)
{
    const char *words = scene_format("started %s as process ", job);
    await_words(run, words);
    return (pid_t)strtol(strstr(process_err(run), words) + strlen(words), NULL, 10);
}

static void log_takeover(const char *what, int64_t since_us)
{
    cr_log_info("replication went on %.1f s after %s",
                (double)(clock_monotonic_us() - since_us) / US_PER_SECOND, what);
}

/* Catches its applier inside a transaction at the target, until the result is closed. */
static struct sql *block_history(void)
{
    struct error err = {0};
    struct url url = {0};
    ASSERT_OK(url_resolve(bench.target, NULL, &url, &err), err);
    struct sql *db = postgres_open(&url, &(struct postgres_options){.application = "test"}, &err);
    url_free(&url);
    ASSERT_OK(db && sql_script(db, "BEGIN; LOCK public.pgbench_history", &err), err);
    AWAIT(scene_query_int(bench.target, "SELECT count(*) FROM pg_locks WHERE NOT granted") > 0);
    return db;
}

/* Rises whenever an applier claims its queue, here or at the target. */
static int64_t claims(void)
{
    return scene_query_int(control, "SELECT sum(epoch) FROM mcgsync") +
           scene_query_int(bench.target, "SELECT sum(epoch)::int8 FROM lockstep_progress");
}

Test(spare, takes_over_from_an_applier_and_a_capture_that_freeze)
{
    struct process *capture = LOCKSTEP_START("capture", "bench");
    struct process *appliers[PGBENCH_QUEUE_COUNT];
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        appliers[i] = i == 2 ? LOCKSTEP_START("apply", pgbench_queues[i])
                             : LOCKSTEP_START("apply", pgbench_queues[i], "--spare");
    }
    pgbench_await_progress(&bench);
    struct process *spares[] = {LOCKSTEP_START("capture", "bench", "--spare"),
                                LOCKSTEP_START("apply", "accounts", "--spare"),
                                LOCKSTEP_START("apply", "history", "--spare")};
    for (size_t i = 0; i < 3; i++) {
        await_words(spares[i], "held by process");
    }
    struct sql *blocker = block_history();
    freeze(process_pid(appliers[2]));
    sql_close(blocker);
    freeze(process_pid(appliers[0]));
    freeze(process_pid(capture));
    int64_t frozen_us = clock_monotonic_us();
    pgbench_await_progress(&bench);
    log_takeover("capture and two appliers froze", frozen_us);

    /* Rounds go on only once every queue has an applier, and the leader its claim. */
    int64_t before = claims();
    kill(process_pid(capture), SIGCONT);
    kill(process_pid(appliers[0]), SIGCONT);
    kill(process_pid(appliers[2]), SIGCONT);
    process_expect(process_wait(capture), 4, __FILE__, __LINE__);
    ASSERT_CONTAINS(process_expect(process_wait(appliers[2]), 4, __FILE__, __LINE__).err,
                    "frozen or cut off");
    await_words(appliers[0], "waiting to take over");
    cr_assert_eq(claims(), before);

    process_kill(spares[1], SIGKILL);
    int64_t killed_us = clock_monotonic_us();
    pgbench_await_progress(&bench);
    log_takeover("an applier was killed", killed_us);
    pgbench_assert_equal(&bench);
}

static pid_t leader_pid(void)
{
    static const char words[] = "held by process ";
    struct error err = {0};
    struct control *store = control_open(control, CONTROL_WRITE, &err);
    ASSERT_OK(store, err);
    cr_assert_null(control_lock(store, ROLE_LEADER, "bench", 0, &err));
    control_free(store);
    ASSERT_CONTAINS(err.message, words);
    return (pid_t)strtol(strstr(err.message, words) + strlen(words), NULL, 10);
}

Test(spare, no_read_is_torn_when_the_leader_freezes_or_dies_inside_a_round)
{
    LOCKSTEP_START("capture", "bench");
    for (size_t i = 0; i < (size_t)2 * PGBENCH_QUEUE_COUNT; i++) {
        LOCKSTEP_START("apply", pgbench_queues[i / 2], "--spare");
    }
    pgbench_await_progress(&bench);
    struct sql *blocker = block_history();
    pid_t frozen = leader_pid();
    freeze(frozen);
    sql_close(blocker);
    pgbench_await_progress(&bench);
    cr_assert_eq(kill(frozen, SIGCONT), 0);
    pgbench_await_progress(&bench);

    blocker = block_history();
    cr_assert_eq(kill(leader_pid(), SIGKILL), 0);
    sql_close(blocker);
    pgbench_await_progress(&bench);
    pgbench_assert_equal(&bench);
}

Test(spare, takes_over_from_a_frozen_run_which_also_replaces_a_frozen_child)
{
    struct process *run = LOCKSTEP_START("run", "bench", "--spare");
    pgbench_await_progress(&bench);
    struct process *spare = LOCKSTEP_START("run", "bench", "--spare");
    await_words(spare, "waiting to take over");
    const pid_t host[] = {process_pid(run),
                          child_of(run, "capture bench"),
                          child_of(run, "apply accounts"),
                          child_of(run, "apply branches"),
                          child_of(run, "apply history"),
                          child_of(run, "apply tellers")};
    for (size_t i = 0; i < sizeof host / sizeof *host; i++) {
        freeze(host[i]);
    }
    int64_t frozen_us = clock_monotonic_us();
    pgbench_await_progress(&bench);
    log_takeover("run froze with its children", frozen_us);
    for (size_t i = 0; i < sizeof host / sizeof *host; i++) {
        kill(host[i], SIGCONT);
    }
    await_words(run, "waiting to take over");

    freeze(child_of(spare, "apply tellers"));
    frozen_us = clock_monotonic_us();
    await_words(spare, "apply tellers has lost its lock");
    pgbench_await_progress(&bench);
    log_takeover("a child of run froze", frozen_us);
    pgbench_assert_equal(&bench);
}

Test(spare, apply_waits_out_a_crash_of_the_control_store_and_import_rebuilds_a_lost_one)
{
    struct process *run = LOCKSTEP_START("run", "bench");
    pgbench_await_progress(&bench);
    struct process *spare = LOCKSTEP_START("apply", "history", "--spare");
    await_words(spare, "waiting to take over");
    pg_server_crash(control_server);
    pgbench_await_writes(&bench, 1);
    int64_t rows = pgbench_sums(bench.source).history_rows;
    const char *fed = "SELECT max(through_lsn) FROM frames";
    int64_t lsn = scene_query_int(bench.source, "SELECT pg_current_wal_insert_lsn() - '0/0'");
    pgbench_await_writes(&bench, 200);
    AWAIT(scene_query_int(pgbench_store("history"), fed) > lsn);
    cr_assert_leq(pgbench_sums(bench.target).history_rows, rows);
    pg_server_start(control_server);
    pgbench_await_progress(&bench);
    cr_assert(process_running(run) && process_running(spare));
    cr_assert_null(strstr(process_err(run), "starting it again"), "%s", process_err(run));

    scene_write("config.json", LOCKSTEP_OK("config", "export").out);
    scene_sql(control, "SET deadlock_timeout = '1min'; DROP SCHEMA lockstep CASCADE");
    ASSERT_CONTAINS(process_expect(process_wait(run), 4, __FILE__, __LINE__).err,
                    "lost or replaced");
    process_expect(process_wait(spare), 4, __FILE__, __LINE__);
    LOCKSTEP_OK("config", "import", "config.json", "--dry-run");
    LOCKSTEP_EXITS(2, "status");
    ASSERT_CONTAINS(LOCKSTEP_OK("config", "import", "config.json").out, "surviving queues");
    LOCKSTEP_START("run", "bench");
    pgbench_await_progress(&bench);
    pgbench_assert_equal(&bench);
    LOCKSTEP_OK("verify", "bench");
    LOCKSTEP_OK("switchover", "bench", "--reverse", "back");
    ASSERT_CONTAINS(LOCKSTEP_OK("queue", "show", "back_history").out, "queues/back_history.db");
}
