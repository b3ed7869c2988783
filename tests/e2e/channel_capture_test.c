/* `capture --to`, from a site that has only the URL, the token and the source. */
#include "base/lsn.h"
#include "base/text.h"
#include "tests/support/cable.h"
#include "tests/support/pgbench.h"
#include "tests/support/report.h"
#include "tests/support/serving.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_ROUNDS 1

TestSuite(channel_capture, .init = scene_enter, .fini = scene_leave);

static struct process *start_capture(const char *name, const struct cable *cable,
                                     const char *source)
{
    return LOCKSTEP_START("capture", name, SERVING_TO(cable_url(cable)), "--source", source);
}

static void await_past_the_present(const struct pgbench *bench, const char *queue)
{
    lsn_t now = scene_query_int(bench->source, "SELECT pg_current_wal_lsn() - '0/0'::pg_lsn");
    const char *query = scene_format("SELECT max_cmt_lsn FROM mcgsync WHERE recvq = '%s'", queue);
    AWAIT(scene_query_int("lockstep.db", query) > now);
}

static struct process *start_standby(struct pgbench *bench, const char *database)
{
    pgbench_create(bench, database);
    pgbench_await_writes(bench, 1);
    struct process *run = LOCKSTEP_START("run", "bench", "--no-capture");
    pgbench_await_loaded();
    pgbench_await_writes(bench, 1);
    return run;
}

Test(channel_capture, cuts_under_pgbench_end_with_the_target_equal_to_the_source)
{
    scene_seed(20260501);
    struct pgbench bench = pgbench_new();
    start_standby(&bench, "bench");
    struct serving serving = serving_start_channels();
    struct cable *cable = cable_new(serving.url);
    struct process *capture = start_capture("bench", cable, bench.source);
    await_past_the_present(&bench, "history");
    for (int cut = 0; cut < 4; cut++) {
        cable_set(cable, cut % 2 == 0 ? CABLE_ONE_WAY : CABLE_CUT);
        pgbench_await_writes(&bench, 5 + (int64_t)scene_random(50));
        if (cut == 2) {
            process_kill(serving.process, SIGKILL);
            serving = serving_start_channels();
            cable_point(cable, serving.url);
        }
        cable_set(cable, CABLE_WHOLE);
        pgbench_await_progress(&bench);
    }
    cable_set(cable, CABLE_CUT);
    AWAIT(text_equal(serving_channel("history", "state"), "broken"));
    cable_set(cable, CABLE_WHOLE);
    await_past_the_present(&bench, "history");
    ASSERT_TEXT(serving_channel("history", "state"), "connected");

    LOCKSTEP_OK("verify", "bench");

    /* The far capture lets go of the queues for the repair of a gap, and comes back by itself. */
    bench.target = pg_server_url(bench.target_server, "replaced");
    LOCKSTEP_OK("modify", "bench", scene_format("target=%s", bench.target));
    ASSERT_CONTAINS(LOCKSTEP_OK("verify", "bench", "--repair").out, "mended a gap");
    pgbench_await_progress(&bench);
    pgbench_assert_equal(&bench);
    process_expect(process_kill(capture, SIGTERM), 0, __FILE__, __LINE__);
    cable_free(cable);
}

static int64_t stranded(const char *report, const char *queue)
{
    return strtoll(report_field(report, scene_format("stranded.%s", queue)), NULL, 10);
}

static void lose_the_source_site(struct pgbench *bench, int round)
{
    struct process *run = start_standby(bench, scene_format("round%d", round));
    int64_t loaded_rows = pgbench_sums(bench->target).history_rows;
    struct serving serving = serving_start_channels();
    struct cable *cables[PGBENCH_QUEUE_COUNT];
    struct process *captures[PGBENCH_QUEUE_COUNT];
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        cables[i] = cable_new(serving.url);
        captures[i] = start_capture(pgbench_queues[i], cables[i], bench->source);
    }
    pgbench_await_writes(bench, 1);
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        await_past_the_present(bench, pgbench_queues[i]);
    }
    size_t behind = scene_random(PGBENCH_QUEUE_COUNT);
    const char *ahead = pgbench_queues[(behind + 1) % PGBENCH_QUEUE_COUNT];
    cable_set(cables[behind], scene_random(2) == 0 ? CABLE_CUT : CABLE_ONE_WAY);
    pgbench_await_writes(bench, 30 + (int64_t)scene_random(60));
    cable_set(cables[behind], CABLE_CUT);
    pgbench_await_writes(bench, 5);
    await_past_the_present(bench, ahead);
    pg_server_crash(bench->source_server);
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        process_kill(captures[i], SIGKILL);
        cable_free(cables[i]);
    }

    const char *report = LOCKSTEP_OK("failover", "bench", "--json").out;
    ASSERT_FIELD(report, "consistent", "true");
    cr_assert(stranded(report, pgbench_queues[behind]) == 0 && stranded(report, ahead) > 0,
              "the feeds were even: %s", report);
    pgbench_assert_balanced(bench->target);
    cr_assert_gt(pgbench_sums(bench->target).history_rows, loaded_rows);
    process_expect(process_kill(serving.process, SIGTERM), 0, __FILE__, __LINE__);
    process_kill(run, SIGTERM);
}

Test(channel_capture, losing_the_source_site_with_one_feed_behind_fails_over_consistently)
{
    long rounds = scene_setting("TEST_FAILOVER_ROUNDS", DEFAULT_ROUNDS);
    scene_seed(20260502);
    struct pgbench bench = pgbench_new();
    for (int round = 1; round <= rounds; round++) {
        if (round > 1) {
            pg_server_start(bench.source_server);
            pgbench_stop_writing(&bench);
            AWAIT(LOCKSTEP("group", "drop", "bench").code != 4);
        }
        lose_the_source_site(&bench, round);
        cr_log_info("round %d of %ld: the sums agree", round, rounds);
    }
}

static bool status_says(const char *words)
{
    return strstr(LOCKSTEP("status").out, words) != NULL;
}

Test(channel_capture, a_standby_that_never_reaches_the_source_is_set_up_and_warned)
{
    static const char table[] = "CREATE TABLE notes (id INTEGER PRIMARY KEY, note TEXT)";
    setenv("LOCKSTEP_CONTROL", pg_server_url(pg_server_new(NULL), "control"), 1);
    scene_sql("source.db", table);
    scene_sql("target.db", table);
    LOCKSTEP_OK("group", "create", "shop", "--target", "target.db", "--source", "env:OUT_OF_REACH",
                "ddl=off");
    LOCKSTEP_OK("queue", "add", "notes", "--group", "shop", "--tables", "notes", "--store",
                "notes.db");
    LOCKSTEP_OK("modify", "shop", "trust");
    LOCKSTEP_START("run", "shop", "--no-capture");
    struct serving serving = serving_start_channels();
    struct cable *cable = cable_new(serving.url);
    struct process *capture = start_capture("shop", cable, "source.db");
    AWAIT(strstr(process_err(capture), "capturing for shop") != NULL);
    struct process *spare = LOCKSTEP_START("capture", "shop", "--spare", SERVING_TO(serving.url),
                                           "--source", "source.db");
    AWAIT(strstr(process_err(spare), "waiting to take over") != NULL);
    scene_sql("source.db", "INSERT INTO notes VALUES (1, 'first')");
    AWAIT(text_equal(scene_query("target.db", "SELECT * FROM notes"), "1|first"));

    cable_set(cable, CABLE_CUT);
    scene_sql("source.db", "INSERT INTO notes VALUES (2, 'second')");
    AWAIT(text_equal(scene_query("target.db", "SELECT * FROM notes"), "1|first\n2|second"));
    cable_set(cable, CABLE_WHOLE);
    scene_sql("source.db", "ALTER TABLE notes ADD COLUMN colour TEXT");
    AWAIT(status_says("the target lacks column colour"));
    AWAIT(!process_running(capture));
    process_expect(process_wait(capture), 4, __FILE__, __LINE__);

    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "shop").err, "the target lacks column colour");
    scene_sql("target.db", "ALTER TABLE notes ADD COLUMN colour TEXT");
    LOCKSTEP_OK("failover", "shop");
    process_expect(process_wait(spare), 0, __FILE__, __LINE__);
    cable_free(cable);
}
