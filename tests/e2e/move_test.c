/* Tables move between queues beside a live source, with no copy, and the group stays recoverable.
 */
#include "base/mem.h"
#include "tests/support/pgbench.h"
#include "tests/support/process.h"
#include "tests/support/report.h"

#include <signal.h>

TestSuite(move, .init = scene_enter, .fini = scene_leave);

static int64_t count_load_requests(void)
{
    return scene_query_int("lockstep.db", "SELECT load_requests FROM mcgparms");
}

static void assert_no_load_since(int64_t requests)
{
    cr_assert_eq(count_load_requests(), requests);
    cr_assert_eq(scene_query_int("lockstep.db", "SELECT load_due FROM mcgparms"), 0);
    ASSERT_TEXT(report_status("recoverable"), "true");
}

static struct pgbench start_bench(void)
{
    struct pgbench bench = pgbench_new();
    pgbench_create(&bench, "bench");
    LOCKSTEP_OK("load", "bench");
    pgbench_write(&bench);
    return bench;
}

static void await_rows_beyond_source(const struct pgbench *bench)
{
    int64_t rows = pgbench_sums(bench->source).history_rows;
    AWAIT(pgbench_sums(bench->target).history_rows > rows);
}

Test(move, under_pgbench_readers_see_whole_transactions_through_moves_and_kills)
{
    struct pgbench bench = start_bench();
    int64_t requests = count_load_requests();
    struct process *run = LOCKSTEP_START("run", "bench");
    pgbench_await_progress(&bench);

    LOCKSTEP_OK("modify", "history", "tables+=pgbench_branches");
    assert_no_load_since(requests);
    pgbench_await_progress(&bench);

    /* Two moves, a schema change and a new first queue, all within one backlog. */
    LOCKSTEP_OK("modify", "bench", "pause");
    pgbench_await_writes(&bench, 20);
    LOCKSTEP_OK("modify", "tellers", "tables+=pgbench_*");
    LOCKSTEP_OK("modify", "accounts", "tables-=pgbench_accounts");
    scene_sql(bench.source, "ALTER TABLE public.pgbench_accounts ADD note text DEFAULT 'n'");
    const char *mark = scene_query(bench.source, "SELECT pg_current_wal_lsn() - '0/0'");
    AWAIT(scene_query_int("lockstep.db",
                          scene_format("SELECT min(max_cmt_lsn) > %s FROM mcgsync", mark)) == 1);
    LOCKSTEP_OK("queue", "add", "a", "--group", "bench", "--tables", "pgbench_acc*");
    pgbench_await_writes(&bench, 20);
    process_kill(run, SIGKILL);
    LOCKSTEP_OK("modify", "bench", "resume");
    LOCKSTEP_START("run", "bench");
    pgbench_await_progress(&bench);
    assert_no_load_since(requests);
    pgbench_assert_equal(&bench);
}

Test(move, under_pgbench_with_a_capture_for_each_queue_and_a_failover_in_the_middle)
{
    struct pgbench bench = start_bench();
    int64_t requests = count_load_requests();
    LOCKSTEP_OK("modify", "bench", "mode=received", "ddl=off");
    struct process *captures[PGBENCH_QUEUE_COUNT];
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        captures[i] = LOCKSTEP_START("capture", pgbench_queues[i]);
        LOCKSTEP_START("apply", pgbench_queues[i]);
    }
    await_rows_beyond_source(&bench);

    /* The move has to wait for a capture that was killed and is far behind. */
    process_kill(captures[1], SIGKILL);
    pgbench_await_writes(&bench, 50);
    captures[1] = LOCKSTEP_START("capture", pgbench_queues[1]);
    AWAIT(LOCKSTEP("modify", "history", "tables+=pgbench_branches").code == 0);
    await_rows_beyond_source(&bench);
    assert_no_load_since(requests);

    /* The other slots have moved on by the time the new queue's capture starts. */
    LOCKSTEP_OK("queue", "add", "late", "--group", "bench", "--tables", "pgbench_branches");
    AWAIT(
        scene_query_int(
            bench.source,
            scene_format(
                "SELECT count(*) FROM pg_replication_slots WHERE confirmed_flush_lsn - '0/0' > %s",
                scene_query("lockstep.db",
                            "SELECT start_lsn FROM recvqueues WHERE recvq = 'late'"))) ==
        PGBENCH_QUEUE_COUNT);
    LOCKSTEP_START("capture", "late");
    LOCKSTEP_START("apply", "late");
    await_rows_beyond_source(&bench);
    assert_no_load_since(requests);

    LOCKSTEP_OK("modify", "tellers", "pause");
    pgbench_await_writes(&bench, 20);
    LOCKSTEP_OK("modify", "accounts", "tables+=pgbench_tellers");
    AWAIT(scene_query_int("lockstep.db", "SELECT (SELECT min(max_cmt_lsn) FROM mcgsync) >"
                                         " max(lsn) + 10000 FROM moves") == 1);
    LOCKSTEP_OK("failover", "bench");
    pgbench_assert_balanced(bench.target);
}

static void write_config(const char *queues)
{
    scene_write("g.json", scene_format("{\"version\":2,\"groups\":{\"g\":{\"source\":\"source.db\","
                                       "\"target\":\"target.db\",\"settings\":{\"mode\":"
                                       "\"received\"},\"queues\":{%s}}}}",
                                       queues));
}

static void bump(void)
{
    scene_sql("source.db", "INSERT INTO pay (n) VALUES (0); UPDATE pay SET n = n + 1");
}

static void assert_equal_soon(void)
{
    LOCKSTEP_OK("wait", "g");
    const char *rows = "SELECT group_concat(id || ':' || n) FROM pay";
    ASSERT_TEXT(scene_query("target.db", rows), scene_query("source.db", rows));
}

static void await_captured(void)
{
    int64_t before = scene_query_int("lockstep.db", "SELECT max(max_cmt_lsn) FROM mcgsync");
    bump();
    AWAIT(scene_query_int("lockstep.db", "SELECT min(max_cmt_lsn) FROM mcgsync") > before);
}

Test(move, a_file_moves_a_table_of_sqlite_and_a_load_passes_the_old_queues_backlog)
{
    scene_sql("source.db", "CREATE TABLE pay (id integer PRIMARY KEY, n integer);"
                           "CREATE TABLE one (id integer PRIMARY KEY);"
                           "CREATE TABLE two (id integer PRIMARY KEY)");
    write_config("\"a\":{\"tables\":[\"one\",\"pay\"]},\"b\":{\"tables\":[\"two\"]}");
    LOCKSTEP_OK("config", "import", "g.json");
    LOCKSTEP_OK("load", "g");
    int64_t requests = count_load_requests();
    LOCKSTEP_START("run", "g");
    static const char *const layouts[] = {
        "\"a\":{\"tables\":[\"one\"]},\"b\":{\"tables\":[\"two\",\"pay\"]}",
        "\"a\":{\"tables\":[\"one\",\"p*\"]},\"b\":{\"tables\":[\"two\"]}",
        "\"a\":{\"tables\":[\"one\"]},\"b\":{\"tables\":[\"two\",\"p*\"]}",
        "\"a\":{\"tables\":[\"one\"]},\"b\":{\"tables\":[\"two\"]},\"c\":{\"tables\":[\"pay\"]}",
    };
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        await_captured();
        write_config(layouts[i]);
        LOCKSTEP_OK("config", "import", "g.json");
        assert_no_load_since(requests);
    }
    LOCKSTEP_OK("modify", "g", "ignore_tables+=scratch*");
    assert_no_load_since(requests);
    bump();
    assert_equal_soon();

    LOCKSTEP_OK("modify", "c", "pause");
    await_captured();
    LOCKSTEP_OK("modify", "a", "tables+=pay");
    await_captured();
    LOCKSTEP_OK("load", "g", "--tables", "pay", "--truncate");
    LOCKSTEP_OK("modify", "c", "resume");
    bump();
    assert_equal_soon();

    /* A new first queue joins above a schema change that the earlier first one carries. */
    LOCKSTEP_OK("modify", "g", "pause");
    scene_sql("source.db", "ALTER TABLE pay ADD note text");
    await_captured();
    LOCKSTEP_OK("queue", "add", "0", "--group", "g", "--tables", "pay");
    await_captured();
    LOCKSTEP_OK("modify", "g", "resume");
    assert_equal_soon();
    LOCKSTEP_OK("modify", "a", "tables+=pay");

    /* The old queue stops at a change of the table that has left it. */
    scene_sql("target.db", "DELETE FROM pay");
    bump();
    AWAIT(scene_query_int("lockstep.db", "SELECT max(stopped) FROM mcgsync") == 1);
    LOCKSTEP_OK("modify", "b", "tables+=pay");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "verify", "g", "--repair").err, "conflict=force");
    LOCKSTEP_OK("modify", "a", "conflict=force", "resume");
    LOCKSTEP_OK("wait", "g");
    LOCKSTEP_OK("verify", "g", "--repair");
    assert_equal_soon();
}
