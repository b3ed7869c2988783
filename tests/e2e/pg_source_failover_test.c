/* The source fails over to its own standby, while pgbench writes. */
#include "tests/support/pg_standby.h"
#include "tests/support/pgbench.h"
#include "tests/support/serving.h"

#include <signal.h>
#include <string.h>

#define HISTORY_ROWS "SELECT count(*) FROM pgbench_history"
#define COPIES "SELECT * FROM lockstep.lockstep_copies ORDER BY 2"
#define PROMOTIONS "SELECT count(*) FROM events WHERE kind = 'promotion'"

static struct pgbench bench;
static struct pg_server *standby;
static const char *standby_name;

static void enter(void)
{
    scene_enter();
    scene_seed(20261231);
    bench = pgbench_new();
    pgbench_create(&bench, "bench");
    LOCKSTEP_OK("modify", "bench", "heartbeat_ms=50");
}

TestSuite(source_failover, .init = enter, .fini = scene_leave);

static bool has_failover_slots(void)
{
    return scene_query_int(bench.source, "SELECT current_setting('server_version_num')::int") >=
           170000;
}

static void add_standby(const char *config)
{
    static int count;
    standby_name = scene_format("standby%d", count++);
    standby = pg_server_new_standby(bench.source_server, standby_name, config);
    AWAIT(scene_query_int(bench.source, "SELECT count(*) FROM pg_stat_replication"
                                        " WHERE state = 'streaming' AND flush_lsn IS NOT NULL"
                                        " AND application_name LIKE 'standby%'") == 1);
}

static void make_synchronous(void)
{
    pg_standby_configure(bench.source_server, "synchronous_standby_names", standby_name);
}

static void name_both_hosts(void)
{
    LOCKSTEP_OK("modify", "bench",
                scene_format("source=%s", pg_standby_url(bench.source_server, standby, "bench")));
}

/* A standby keeps a slot only once that has passed the oldest of its own log and catalog. */
static void await_slots_kept(int64_t count)
{
    const char *url = pg_server_url(standby, "bench");
    AWAIT((scene_sql(bench.source, "SELECT pg_log_standby_snapshot()"),
           scene_query_int(url, "SELECT count(*) FROM pg_replication_slots"
                                " WHERE synced AND NOT temporary") == count));
}

static void promote(void)
{
    pg_server_promote(standby);
    if (bench.writer != NULL) {
        process_wait(bench.writer);
    }
    bench.writer = NULL;
    bench.source_server = standby;
    bench.source = pg_server_url(standby, "bench");
}

static const char keeps_slots[] = "hot_standby_feedback = on\nsync_replication_slots = on";

static void start_appliers(void)
{
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        LOCKSTEP_START("apply", pgbench_queues[i]);
    }
}

static void follow_the_hint(void)
{
    LOCKSTEP_OK("verify", "bench", "--repair");
    LOCKSTEP_START("capture", "bench");
    pgbench_await_writes(&bench, 20);
    pgbench_assert_equal(&bench);
}

/* Odd rounds leave capture a backlog, to read in bulk from the promoted server. */
static void play_round(long round, struct process **capture)
{
    add_standby(keeps_slots);
    make_synchronous();
    name_both_hosts();
    pgbench_await_writes(&bench, 20);
    await_slots_kept(1);
    pgbench_await_writes(&bench, 1 + (int64_t)scene_random(50));
    if (round % 2 == 1) {
        process_kill(*capture, SIGKILL);
        pgbench_await_writes(&bench, 200);
    }
    pg_server_crash(bench.source_server);
    promote();
    pgbench_await_writes(&bench, 20);
    if (round % 2 == 1) {
        *capture = LOCKSTEP_START("capture", "bench");
        AWAIT(strstr(process_err(*capture), "decoding in bulk") != NULL);
    }
    AWAIT(scene_query_int("lockstep.db", PROMOTIONS) == round + 1);
    pgbench_await_progress(&bench);
    pgbench_assert_equal(&bench);
}

Test(source_failover, every_promotion_ends_equal_with_no_table_copied)
{
    if (!has_failover_slots()) {
        cr_skip_test("failover slots need PostgreSQL 17");
    }
    LOCKSTEP_OK("modify", "bench", "bulk_threshold_kb=32");
    struct process *capture = LOCKSTEP_START("capture", "bench");
    start_appliers();
    LOCKSTEP_OK("load", "bench");
    const char *copies = scene_query(bench.target, COPIES);
    long rounds = scene_setting("TEST_PROMOTION_ROUNDS", 2);
    for (long round = 0; round < rounds; round++) {
        play_round(round, &capture);
        ASSERT_TEXT(scene_query(bench.target, COPIES), copies);
        cr_log_info("promotion %ld of %ld ended equal", round + 1, rounds);
    }
    scene_sql(bench.source, "ALTER TABLE public.pgbench_tellers ADD note text DEFAULT 'new'");
    pgbench_assert_equal(&bench);
    LOCKSTEP_OK("failover", "bench", "--dry-run");
}

/* Slots that are copied for the queues start as ordinary ones, as those of release 0.1.0 are. */
Test(source_failover, captures_of_single_queues_follow_until_they_are_past_a_fork)
{
    if (!has_failover_slots()) {
        cr_skip_test("failover slots need PostgreSQL 17");
    }
    struct process *captures[PGBENCH_QUEUE_COUNT];
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        captures[i] = LOCKSTEP_START("capture", pgbench_queues[i]);
    }
    start_appliers();
    LOCKSTEP_OK("load", "bench");
    add_standby(keeps_slots);
    ASSERT_CONTAINS(LOCKSTEP_OK("check", "bench").out, "synchronized_standby_slots");
    pg_standby_configure(bench.source_server, "synchronized_standby_slots", standby_name);
    pgbench_await_writes(&bench, 20);
    await_slots_kept(PGBENCH_QUEUE_COUNT);
    AWAIT(strstr(LOCKSTEP_OK("check", "bench").out, "does not keep") == NULL);
    pg_server_crash(bench.source_server);
    LOCKSTEP_OK("modify", "bench", scene_format("source=%s", pg_server_url(standby, "bench")));
    AWAIT(strstr(process_err(captures[0]), "is a standby") != NULL);
    promote();
    pgbench_await_writes(&bench, 20);
    pgbench_assert_equal(&bench);

    add_standby(keeps_slots);
    name_both_hosts();
    pgbench_await_writes(&bench, 20);
    await_slots_kept(PGBENCH_QUEUE_COUNT);
    pgbench_assert_equal(&bench);
    pg_server_stop(standby);
    /* Nothing but heartbeats lies above the fork. */
    scene_sql(bench.source, "SELECT pg_logical_emit_message(true, 'test', '')");
    LOCKSTEP_OK("wait", "bench", "--timeout", "50");
    pg_server_crash(bench.source_server);
    pg_server_start(standby);
    promote();
    pgbench_await_writes(&bench, 20);
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        struct outcome outcome = process_wait(captures[i]);
        cr_assert_eq(outcome.code, 3, "%s", outcome.err);
        ASSERT_CONTAINS(outcome.err, "its timeline forks at LSN");
        ASSERT_CONTAINS(outcome.err, "lockstep verify bench --repair");
    }
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "wait", "bench").err, "forks at LSN");
    ASSERT_TEXT(scene_query("lockstep.db", PROMOTIONS), "1");
    follow_the_hint();
}

/* Both standbys have all that the primary wrote, so even their history files are the same. */
Test(source_failover, a_second_standby_with_the_same_timeline_is_another_history)
{
    if (!has_failover_slots()) {
        cr_skip_test("failover slots need PostgreSQL 17");
    }
    LOCKSTEP_OK("load", "bench");
    struct process *run = LOCKSTEP_START("run", "bench");
    add_standby(keeps_slots);
    await_slots_kept(1);
    struct pg_server *first = standby;
    struct pg_server *second = standby =
        pg_server_new_standby(bench.source_server, "second", keeps_slots);
    await_slots_kept(1);
    standby = first;
    name_both_hosts();
    pg_server_stop(bench.source_server);
    promote();
    pg_server_promote(second);
    pgbench_await_writes(&bench, 20);
    pgbench_assert_equal(&bench);
    process_kill(run, SIGTERM);

    bench.source_server = second;
    bench.source = pg_server_url(second, "bench");
    scene_sql(bench.source, "SELECT pg_switch_wal()");
    LOCKSTEP_OK("modify", "bench", scene_format("source=%s", bench.source));
    struct process *capture = LOCKSTEP_START("capture", "bench");
    AWAIT(!process_running(capture));
    struct outcome refusal = process_wait(capture);
    cr_assert_eq(refusal.code, 3);
    ASSERT_CONTAINS(refusal.err, "another history");
    LOCKSTEP_OK("verify", "bench", "--repair");
    pg_assert_equal(bench.source, bench.target, "pgbench_history");
    LOCKSTEP_OK("group", "drop", "bench", "--force");
    ASSERT_TEXT(scene_query(bench.source, "SELECT pubname FROM pg_publication"), "");
}

/* As release 0.1.0 made it. */
static void make_slot_ordinary(void)
{
    const char *command = scene_query(bench.source, "SELECT format('ALTER_REPLICATION_SLOT %s"
                                                    " (FAILOVER false)', slot_name)"
                                                    " FROM pg_replication_slots WHERE failover");
    struct process *psql =
        process_start(ARGV(pg_server_program("psql"), "-Xc", command,
                           scene_format("%s?replication=database", bench.source)));
    process_expect(process_wait(psql), 0, __FILE__, __LINE__);
}

Test(source_failover, a_channel_follows_a_planned_switch_but_not_past_a_newer_copy)
{
    if (!has_failover_slots()) {
        cr_skip_test("failover slots need PostgreSQL 17");
    }
    LOCKSTEP_OK("load", "bench");
    make_slot_ordinary();
    add_standby(keeps_slots);
    name_both_hosts();
    start_appliers();
    struct serving serving = serving_start_channels();
    struct process *capture =
        LOCKSTEP_START("capture", "bench", SERVING_TO(serving.url), "--source",
                       pg_standby_url(bench.source_server, standby, "bench"));
    pgbench_await_writes(&bench, 20);
    await_slots_kept(1);
    pg_server_stop(bench.source_server);
    promote();
    pgbench_await_writes(&bench, 20);
    pgbench_assert_equal(&bench);
    process_kill(capture, SIGKILL);
    process_kill(serving.process, SIGKILL);

    add_standby(keeps_slots);
    name_both_hosts();
    capture = LOCKSTEP_START("capture", "bench");
    await_slots_kept(1);
    process_kill(capture, SIGKILL);
    pg_standby_await_replay(bench.source_server, standby);
    pg_server_stop(standby);
    pgbench_await_writes(&bench, 20);
    LOCKSTEP_OK("load", "bench", "--tables", "pgbench_tellers", "--truncate");
    pg_server_crash(bench.source_server);
    pg_server_start(standby);
    promote();
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "capture", "bench").err, "a load has the old timeline");
    follow_the_hint();
}

/* Commits rows that the frozen standby lacks, and sees capture wait for it with them. */
static void assert_held_back(const char *sign)
{
    pgbench_assert_equal(&bench);
    int64_t rows = scene_query_int(bench.target, HISTORY_ROWS);
    pid_t receiver = pg_standby_freeze(standby);
    scene_sql(bench.source, "SET synchronous_commit = local; INSERT INTO public.pgbench_history"
                            " (delta) SELECT 0 FROM generate_series(1, 100)");
    AWAIT(scene_query_int(bench.source, sign) > 0);
    LOCKSTEP_EXITS(5, "wait", "bench", "--timeout", "1");
    cr_assert_eq(scene_query_int(bench.target, HISTORY_ROWS), rows);
    kill(receiver, SIGCONT);
    pgbench_assert_equal(&bench);
}

Test(source_failover, capture_stays_behind_a_synchronous_standby_and_makes_no_slot_at_it)
{
    add_standby(NULL);
    pg_standby_configure(bench.source_server, "synchronous_standby_names",
                         scene_format("ANY 1 (gone, %s)", standby_name));
    name_both_hosts();
    struct process *capture = LOCKSTEP_START("capture", "bench");
    start_appliers();
    LOCKSTEP_OK("load", "bench");
    const char *advice = LOCKSTEP_OK("check", "bench").out;
    ASSERT_CONTAINS(advice, has_failover_slots() ? "hot_standby_feedback = on" : "PostgreSQL 17");
    ASSERT_CONTAINS(advice, has_failover_slots() ? "sync_replication_slots = on" : "--repair");
    pgbench_await_writes(&bench, 20);
    assert_held_back("SELECT count(*) FROM pg_stat_replication"
                     " WHERE application_name LIKE 'lockstep%' AND sent_lsn > (SELECT flush_lsn"
                     "  FROM pg_stat_replication WHERE sync_state = 'quorum')");

    pg_standby_configure(bench.source_server, "synchronous_standby_names",
                         scene_format("2 (gone, %s)", standby_name));
    scene_sql(bench.source, "SET synchronous_commit = local;"
                            "INSERT INTO public.pgbench_history (delta) VALUES (0)");
    AWAIT(strstr(LOCKSTEP("status", "bench").out, "fewer standbys") != NULL);
    make_synchronous();
    pgbench_assert_equal(&bench);

    pgbench_await_writes(&bench, 20);
    pg_server_crash(bench.source_server);
    promote();
    struct outcome outcome = process_wait(capture);
    cr_assert_eq(outcome.code, 3, "%s", outcome.err);
    ASSERT_CONTAINS(outcome.err, "promoted or restored without the group's slot");
    ASSERT_TEXT(scene_query(bench.source, "SELECT count(*) FROM pg_replication_slots"), "0");
    cr_assert_leq(scene_query_int(bench.target, HISTORY_ROWS),
                  scene_query_int(bench.source, HISTORY_ROWS));
    follow_the_hint();
}

Test(source_failover, a_role_that_cannot_see_the_standby_stays_behind_it_too)
{
    scene_sql(bench.source,
              "CREATE ROLE plain LOGIN REPLICATION; GRANT CREATE ON DATABASE bench TO plain");
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        scene_sql(bench.source,
                  scene_format("ALTER TABLE public.pgbench_%s OWNER TO plain", pgbench_queues[i]));
    }
    scene_sql(bench.target, "CREATE ROLE plain");
    LOCKSTEP_OK("modify", "bench", "ddl=off", scene_format("source=%s?user=plain", bench.source));
    add_standby(NULL);
    make_synchronous();
    ASSERT_CONTAINS(LOCKSTEP_OK("check", "bench").out, "GRANT pg_read_all_stats TO plain;");
    LOCKSTEP_START("run", "bench");
    pgbench_await_writes(&bench, 20);
    assert_held_back("SELECT count(*) FROM pg_stat_activity"
                     " WHERE usename = 'plain' AND wait_event = 'SyncRep'");
}

Test(source_failover, a_switchover_passes_its_own_fence_where_the_url_asks_for_read_write)
{
    LOCKSTEP_OK("modify", "bench",
                scene_format("source=%s?target_session_attrs=read-write", bench.source));
    LOCKSTEP_START("run", "bench");
    pgbench_await_writes(&bench, 20);
    pgbench_assert_equal(&bench);
    LOCKSTEP_OK("switchover", "bench");
}
