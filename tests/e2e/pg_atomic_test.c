/* What mode=atomic promises, under pgbench on four queues and on either kind of target. */
#include "db/sql.h"
#include "tests/support/pgbench.h"
#include "tests/support/report.h"

#include <signal.h>
#include <unistd.h>

#define PROCESS_COUNT (PGBENCH_QUEUE_COUNT + 1)
#define READ_PAUSE_US 1000

TestSuite(pg_atomic, .init = scene_enter, .fini = scene_leave);

static void create(struct pgbench *bench, const char *database, bool on_sqlite)
{
    bench->targets_sqlite = on_sqlite;
    pgbench_create(bench, database);
    LOCKSTEP_OK("modify", "bench", "mode=atomic");
    LOCKSTEP_OK("load", "bench");
}

static int64_t history_rows(const struct pgbench *bench)
{
    return pgbench_sums(bench->target).history_rows;
}

static void destroy_all_but_the_target(struct pgbench *bench, struct process *run,
                                       const char *database)
{
    process_kill(run, SIGKILL);
    RUN_OK(ARGV("sh", "-c", "rm -r lockstep.db*"));
    pgbench_stop_writing(bench);
    const char *server = pg_server_url(bench->source_server, "postgres");
    AWAIT(scene_query_int(server, "SELECT count(*) FROM pg_replication_slots WHERE active") == 0);
    scene_sql(server, scene_format("DROP DATABASE %s WITH (FORCE)", database));
}

static void lose_everything(struct pgbench *bench, long round)
{
    const char *database = scene_format("round%ld", round);
    create(bench, database, round % 2 == 1);
    struct process *run = LOCKSTEP_START("run", "bench");
    pgbench_write(bench);
    int64_t goal = 20 + (int64_t)scene_random(100);
    AWAIT(history_rows(bench) >= goal);
    destroy_all_but_the_target(bench, run, database);

    pgbench_assert_balanced(bench->target);
    const char *report = LOCKSTEP_OK("failover", "bench", "--target", bench->target, "--json").out;
    pgbench_assert_balanced(bench->target);
    cr_assert_geq(history_rows(bench), goal);
    cr_assert_str_neq(report_field(report, "time"), "null");
    ASSERT_TEXT(
        scene_query(bench->target, "SELECT lsn, at_one_point, failed_over FROM lockstep_position"),
        scene_format("%s|1|1", report_field(report, "lsn")));
}

Test(pg_atomic, the_target_fails_over_when_source_queues_and_control_store_are_lost)
{
    scene_seed(12);
    struct pgbench bench = pgbench_new();
    long rounds = scene_setting("TEST_LOSS_ROUNDS", 2);
    for (long round = 0; round < rounds; round++) {
        lose_everything(&bench, round);
    }
    cr_log_info("%ld of %ld targets balanced and failed over", rounds, rounds);
}

struct reader {
    struct sql *db;
    long reads;
    long torn;
    long states; /* How often the target had moved since the read before. */
    int64_t history_rows;
};

static void read_once(struct reader *reader)
{
    struct error err;
    struct sql_rows *row = sql_query(
        reader->db,
        "SELECT count(*), coalesce(sum(delta), 0), (SELECT sum(abalance) FROM pgbench_accounts),"
        " (SELECT sum(tbalance) FROM pgbench_tellers), (SELECT sum(bbalance) FROM pgbench_branches)"
        " FROM pgbench_history",
        NULL, &err);
    ASSERT_OK(sql_rows_next(row), err);
    int64_t sum = sql_rows_int(row, 1);
    reader->reads++;
    reader->torn +=
        sql_rows_int(row, 2) != sum || sql_rows_int(row, 3) != sum || sql_rows_int(row, 4) != sum;
    reader->states += sql_rows_int(row, 0) != reader->history_rows;
    reader->history_rows = sql_rows_int(row, 0);
    sql_rows_free(row);
    usleep(READ_PAUSE_US);
}

/* Reads at least `count` times, and until the target has what the source has now. */
static void read_until_caught_up(struct reader *reader, const struct pgbench *bench, long count)
{
    int64_t goal = pgbench_sums(bench->source).history_rows + 1;
    for (long i = 0; i < count; i++) {
        read_once(reader);
    }
    AWAIT((read_once(reader), reader->history_rows >= goal));
}

static struct process *start(size_t index)
{
    return index < PGBENCH_QUEUE_COUNT ? LOCKSTEP_START("apply", pgbench_queues[index])
                                       : LOCKSTEP_START("capture", "bench");
}

/* A dead process holds the group, so each kill also leaves a backlog to catch up on. */
static void read_through_kills(struct reader *reader, struct pgbench *bench,
                               struct process **processes, long reads)
{
    for (size_t kills = 0; kills < PROCESS_COUNT || reader->reads < reads; kills++) {
        size_t victim = kills % PROCESS_COUNT;
        process_kill(processes[victim], SIGKILL);
        read_once(reader);
        pgbench_await_writes(bench, 100);
        processes[victim] = start(victim);
        read_until_caught_up(reader, bench, 200);
    }
}

static void prove_reads(bool on_sqlite)
{
    struct pgbench bench = pgbench_new();
    create(&bench, "bench", on_sqlite);
    LOCKSTEP_OK("modify", "bench", "batch_transactions=10");
    struct process *processes[PROCESS_COUNT];
    for (size_t i = 0; i < PROCESS_COUNT; i++) {
        processes[i] = start(i);
    }
    pgbench_write(&bench);
    struct reader reader = {.db = scene_connect(bench.target)};
    read_until_caught_up(&reader, &bench, 100);
    read_through_kills(&reader, &bench, processes, scene_setting("TEST_PLAIN_READS", 1000));
    cr_log_info("atomic: %ld of %ld reads torn, in %ld states", reader.torn, reader.reads,
                reader.states);
    cr_assert_eq(reader.torn, 0);
    ASSERT_TEXT(report_status("reads"), "consistent");

    LOCKSTEP_OK("modify", "bench", "mode=received");
    ASSERT_TEXT(report_status("reads"), "mode");
    AWAIT((read_once(&reader), reader.torn > 0));

    LOCKSTEP_OK("modify", "bench", "mode=atomic");
    AWAIT(report_status_is("reads", "consistent"));
    reader.torn = 0;
    read_until_caught_up(&reader, &bench, 200);
    cr_assert_eq(reader.torn, 0);
    sql_close(reader.db);
}

Test(pg_atomic, plain_reads_of_postgresql_are_torn_only_in_received_mode)
{
    prove_reads(false);
}

Test(pg_atomic, plain_reads_of_sqlite_are_torn_only_in_received_mode)
{
    prove_reads(true);
}
