/* Table `log` has no key, so a transaction that is repeated or missed shows in its rows. */
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <signal.h>
#include <string.h>

#define ENTERS "decoding in bulk"
#define LEAVES "streaming again"
#define DECODERS "FROM pg_stat_activity WHERE query LIKE 'COPY%peek%' AND pid <> pg_backend_pid()"

static struct pg_server *server;
static const char *source;
static const char *target;

TestSuite(pg_bulk, .init = scene_enter, .fini = scene_leave);

static void create_group(const char *config)
{
    server = pg_server_new(config);
    source = pg_server_url(server, "postgres");
    target = pg_server_url(pg_server_new(NULL), "postgres");
    scene_sql(source, "CREATE TABLE counts (id int PRIMARY KEY, n int);"
                      "CREATE TABLE log (n int, note text);"
                      "INSERT INTO counts SELECT generate_series(0, 99), 0");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, "heartbeat_ms=50",
                "bulk_threshold_kb=32");
    LOCKSTEP_OK("queue", "add", "qc", "--group", "g", "--tables", "counts");
    LOCKSTEP_OK("queue", "add", "ql", "--group", "g", "--tables", "log");
    LOCKSTEP_OK("load", "g");
}

static const char *transactions(int count, int note_size, const char *more)
{
    return scene_format("DO $$ BEGIN FOR i IN 1..%d LOOP"
                        " UPDATE counts SET n = n + 1 WHERE id = i %% 100;"
                        " INSERT INTO log VALUES (i %% 7, repeat('x', %d)); COMMIT; %s"
                        " END LOOP; END $$",
                        count, note_size, more);
}

static void write_backlog(int count)
{
    scene_sql(source, transactions(count, 100, ""));
}

static struct process *start_psql(const char *statement)
{
    return process_start(ARGV(pg_server_program("psql"), "-Xq", "-c", statement, source));
}

static int times_said(struct process *process, const char *words)
{
    int count = 0;
    for (const char *at = process_err(process); (at = strstr(at, words)) != NULL; at++) {
        count++;
    }
    return count;
}

static int64_t rows_at(const char *url)
{
    return scene_query_int(url, "SELECT count(*) FROM log");
}

static void assert_caught_up(void)
{
    LOCKSTEP_OK("wait", "g", "--timeout", "100");
    pg_assert_equal(source, target, "log");
    pg_assert_equal(source, target, "counts");
    AWAIT(scene_query_int(source, "SELECT count(*) FROM pg_stat_replication"
                                  " WHERE state = 'streaming'") == 1);
    AWAIT(scene_query_int(source, "SELECT count(*) " DECODERS) == 0);
}

static void start_appliers(void)
{
    LOCKSTEP_START("run", "g", "--no-capture");
}

static int chunks_read(void)
{
    return (int)scene_query_int(source,
                                "SELECT count(*) FROM regexp_matches(pg_read_file("
                                "pg_current_logfile()), 'statement: COPY [(]SELECT data', 'g')");
}

Test(pg_bulk, a_backlog_is_read_in_chunks_and_then_streamed)
{
    create_group("logging_collector = on\nlog_statement = all");
    write_backlog(3000);
    start_appliers();
    struct process *capture = LOCKSTEP_START("capture", "g");
    assert_caught_up();
    cr_assert_eq(times_said(capture, ENTERS), 1, "%s", process_err(capture));
    AWAIT(times_said(capture, LEAVES) == 1);
    cr_assert_geq(chunks_read(), 3);
    cr_assert_leq(chunks_read(), 6);
    write_backlog(1);
    assert_caught_up();
}

Test(pg_bulk, a_stream_that_falls_behind_changes_over_unless_told_not_to)
{
    create_group(NULL);
    start_appliers();
    struct process *capture = LOCKSTEP_START("capture", "g");
    for (int round = 0; round < 2; round++) {
        assert_caught_up();
        LOCKSTEP_OK("modify", "g", round == 0 ? "bulk_threshold_kb=0" : "bulk_threshold_kb=32");
        cr_assert_eq(times_said(capture, ENTERS), 0);
        cr_assert_eq(kill(process_pid(capture), SIGSTOP), 0);
        write_backlog(2000);
        cr_assert_eq(kill(process_pid(capture), SIGCONT), 0);
    }
    assert_caught_up();
    cr_assert_eq(times_said(capture, ENTERS), 1);
    AWAIT(times_said(capture, LEAVES) == 1);
}

Test(pg_bulk, the_seam_is_exact_under_writes_kills_and_crashes)
{
    scene_seed(4);
    create_group(NULL);
    start_appliers();
    int entered = 0;
    for (int round = 0; round < 9; round++) {
        scene_sql(source, "CHECKPOINT");
        write_backlog(600);
        struct process *writer = start_psql(transactions(300, 10, "PERFORM pg_sleep(0.001);"));
        struct process *capture = LOCKSTEP_START("capture", "g");
        int64_t goal = rows_at(source) - (int64_t)scene_random(600);
        AWAIT(times_said(capture, ENTERS) > 0 || rows_at(target) >= goal);
        if (round % 2 == 0) {
            AWAIT(rows_at(target) >= goal);
        }
        if (round % 4 == 3) {
            pg_server_crash(server);
            pg_server_start(server);
            assert_caught_up();
        }
        entered += times_said(capture, ENTERS);
        bool gently = round % 3 == 1;
        cr_assert_eq(process_kill(capture, gently ? SIGTERM : SIGKILL).code, gently ? 0 : 137);
        process_wait(writer);
    }
    cr_assert_geq(entered, 5);
    LOCKSTEP_START("capture", "g");
    assert_caught_up();
}

Test(pg_bulk, one_transaction_may_exceed_every_chunk)
{
    create_group("work_mem = 64kB\nlogical_decoding_work_mem = 64kB");
    scene_sql(source, "INSERT INTO log SELECT i % 9, 'big' FROM generate_series(1, 70000) i");
    write_backlog(20);
    start_appliers();
    struct process *capture = LOCKSTEP_START("capture", "g");
    assert_caught_up();
    cr_assert_eq(times_said(capture, ENTERS), 1);
}

Test(pg_bulk, a_refused_chunk_is_streamed)
{
    create_group(NULL);
    write_backlog(3000);
    scene_sql(source, "ALTER DATABASE postgres SET work_mem = '64kB';"
                      "ALTER DATABASE postgres SET temp_file_limit = '400kB'");
    start_appliers();
    struct process *capture = LOCKSTEP_START("capture", "g");
    AWAIT(times_said(capture, "temp_file_limit") > 0 || rows_at(target) == 3000);
    ASSERT_CONTAINS(process_err(capture), "cannot decode in bulk");
    ASSERT_CONTAINS(process_err(capture), "temp_file_limit");
    assert_caught_up();
    cr_assert_eq(times_said(capture, ENTERS), 1);
}

/* Leaves capture waiting for room inside a chunk that is more than the sockets hold. */
static struct process *block_in_chunk(const char *config)
{
    create_group(config);
    LOCKSTEP_OK("modify", "g", "queue_limit_mb=1", "bulk_threshold_kb=8000");
    scene_sql(source, "ALTER TABLE log ALTER note SET STORAGE EXTERNAL");
    scene_sql(source, transactions(500, 50000, ""));
    struct process *capture = LOCKSTEP_START("capture", "g");
    AWAIT(times_said(capture, "is full") > 0);
    cr_assert_eq(times_said(capture, ENTERS), 1);
    return capture;
}

Test(pg_bulk, a_full_queue_does_not_keep_a_query_open)
{
    block_in_chunk("wal_sender_timeout = 1s");
    AWAIT(scene_query_int(source, "SELECT count(*) " DECODERS) == 0);
    LOCKSTEP_OK("modify", "g", "queue_limit_mb=100");
    start_appliers();
    assert_caught_up();
}

Test(pg_bulk, a_restart_inside_a_chunk_loses_nothing)
{
    block_in_chunk(NULL);
    pg_server_stop(server);
    pg_server_start(server);
    LOCKSTEP_OK("modify", "g", "queue_limit_mb=100");
    start_appliers();
    assert_caught_up();
}

Test(pg_bulk, a_slot_moved_between_chunks_stops_capture)
{
    struct process *capture = block_in_chunk(NULL);
    write_backlog(5);
    scene_sql(source, "SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn())"
                      " FROM pg_replication_slots");
    write_backlog(5);
    LOCKSTEP_OK("modify", "g", "queue_limit_mb=100");
    struct outcome outcome = process_wait(capture);
    cr_assert_eq(outcome.code, 3, "%s", outcome.err);
    ASSERT_CONTAINS(outcome.err, "past the queues");
    start_appliers();
    AWAIT(rows_at(target) == 500);
}
