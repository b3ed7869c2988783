/* The capture command's life: set-up, slots, changes to the group, and what ends it. */
#include "tests/support/pgbench.h"
#include "tests/support/port.h"
#include "tests/support/report.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

TestSuite(capture, .init = scene_enter, .fini = scene_leave);

#define ASSERT_EXITS(code, outcome) process_expect(outcome, code, __FILE__, __LINE__)

static struct pgbench start_bench(void)
{
    struct pgbench bench = pgbench_new();
    pgbench_create(&bench, "bench");
    return bench;
}

static int64_t count_slots(const struct pgbench *bench, const char *condition)
{
    return scene_query_int(
        bench->source,
        scene_format("SELECT count(*) FROM pg_replication_slots WHERE NOT temporary AND %s",
                     condition));
}

static bool is_tracked(const struct pgbench *bench, const char *table)
{
    return scene_query_int(
               bench->source,
               scene_format("SELECT count(*) FROM pg_publication_tables WHERE tablename = '%s'",
                            table)) > 0;
}

static bool capture_says(const char *condition)
{
    return scene_query_int("lockstep.db", scene_format("SELECT count(*) FROM source_slots WHERE %s",
                                                       condition)) > 0;
}

Test(capture, a_group_without_a_source_is_refused)
{
    LOCKSTEP_OK("group", "create", "g", "--target", "t.db");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "t");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "capture", "g").err, "modify g source=URL");
}

Test(capture, empty_tables_need_no_load_and_a_spare_takes_over)
{
    scene_sql("s.db", "CREATE TABLE t (id INTEGER PRIMARY KEY)");
    LOCKSTEP_OK("group", "create", "g", "--source", "s.db", "--target", "t.db");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "t");
    struct process *first = LOCKSTEP_START("capture", "g");
    pgbench_await_loaded();
    LOCKSTEP_EXITS(4, "capture", "q");
    struct process *spare = LOCKSTEP_START("capture", "g", "--spare");
    AWAIT(strstr(process_err(spare), "waiting to take over"));
    process_kill(first, SIGKILL);
    LOCKSTEP_START("apply", "q");
    scene_sql("s.db", "INSERT INTO t VALUES (1)");
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
    ASSERT_TEXT(scene_query("t.db", "SELECT id FROM t"), "1");
    LOCKSTEP_OK("failover", "g");
    ASSERT_EXITS(0, process_wait(spare));
}

Test(capture, the_first_set_up_refuses_unclaimed_and_missing_tables)
{
    scene_sql("s.db", "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1);"
                      "CREATE TABLE other (id INTEGER PRIMARY KEY)");
    LOCKSTEP_OK("group", "create", "g", "--source", "s.db", "--target", "t.db");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "t,typo");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "capture", "g").err, "table typo");
    LOCKSTEP_OK("modify", "q", "tables-=typo");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "capture", "g").err, "no queue claims table other");
    ASSERT_TEXT(scene_query("s.db", "SELECT count(*) FROM sqlite_master"), "2");
}

Test(capture, trust_takes_a_seeded_target_as_loaded)
{
    const char *seed = "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)";
    scene_sql("s.db", seed);
    scene_sql("t.db", seed);
    LOCKSTEP_OK("group", "create", "g", "--source", "s.db", "--target", "t.db");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "t*");
    LOCKSTEP_OK("modify", "g", "trust");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "g").err, "schema has not been read yet");
    LOCKSTEP_START("run", "g");
    AWAIT(capture_says("made = 1"));
    scene_sql("s.db", "UPDATE t SET id = 2");
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
    ASSERT_TEXT(scene_query("t.db", "SELECT id FROM t"), "2");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "queue", "add", "r", "--group", "g", "--tables", "*t").err,
                    "neither is the more specific");
}

Test(capture, slots_pass_from_the_group_to_its_queues_and_back)
{
    struct pgbench bench = start_bench();
    pgbench_await_writes(&bench, 20);
    LOCKSTEP_OK("load", "bench");
    struct process *own = LOCKSTEP_START("capture", "history");
    AWAIT(count_slots(&bench, "true") == 2 && capture_says("name = 'history' AND made = 1"));

    struct process *run = LOCKSTEP_START("run", "bench");
    AWAIT(count_slots(&bench, "active") == 4 && count_slots(&bench, "NOT active") == 0);
    pgbench_assert_equal(&bench);
    ASSERT_EXITS(0, process_kill(own, SIGTERM));
    pgbench_await_writes(&bench, 20);
    ASSERT_EXITS(0, process_kill(run, SIGTERM));
    pgbench_await_writes(&bench, 20);

    LOCKSTEP_START("run", "bench");
    pgbench_assert_equal(&bench);
    cr_assert_eq(count_slots(&bench, "true"), 1);
}

Test(capture, tables_come_and_go_under_writes)
{
    struct pgbench bench = start_bench();
    LOCKSTEP_OK("modify", "bench", "ddl=off");
    pgbench_write(&bench);
    LOCKSTEP_START("run", "bench");
    pgbench_await_loaded();
    scene_sql(bench.source, "CREATE TABLE public.extra AS SELECT n FROM generate_series(1, 9) n;"
                            "ALTER TABLE public.extra ADD PRIMARY KEY (n)");
    ASSERT_CONTAINS(LOCKSTEP_OK("modify", "tellers", "tables+=extra").out, "lockstep load bench");
    pgbench_await_loaded();
    scene_sql(bench.source, "DELETE FROM public.extra WHERE n > 5");
    pgbench_assert_equal(&bench);
    pg_assert_equal(bench.source, bench.target, "public.extra");

    pgbench_write(&bench);
    LOCKSTEP_OK("modify", "tellers", "tables-=extra");
    scene_sql(bench.source, "DELETE FROM public.extra");
    AWAIT(!is_tracked(&bench, "extra"));
    pgbench_assert_equal(&bench);
    cr_assert_eq(scene_query_int(bench.target, "SELECT count(*) FROM public.extra"), 5);
    ASSERT_TEXT(report_status("recoverable"), "true");
}

Test(capture, a_table_moves_between_queues_without_a_new_copy)
{
    scene_sql("s.db", "CREATE TABLE a (id INTEGER PRIMARY KEY); INSERT INTO a VALUES (1);"
                      "CREATE TABLE b (id INTEGER PRIMARY KEY)");
    LOCKSTEP_OK("group", "create", "g", "--source", "s.db", "--target", "t.db");
    LOCKSTEP_OK("queue", "add", "rest", "--group", "g", "--tables", "*");
    LOCKSTEP_START("run", "g");
    pgbench_await_loaded();
    LOCKSTEP_OK("queue", "add", "own", "--group", "g", "--tables", "a");
    scene_sql("s.db", "INSERT INTO a VALUES (2)");
    pgbench_await_loaded();
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
    ASSERT_TEXT(scene_query("t.db", "SELECT id FROM a"), "1\n2");
}

Test(capture, a_lost_slot_is_a_stop_until_everything_is_loaded_again)
{
    struct pgbench bench = start_bench();
    LOCKSTEP_OK("load", "bench");
    pgbench_await_writes(&bench, 20);
    scene_sql(bench.source, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"
                            " WHERE NOT temporary");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "capture", "bench").err, "verify bench --repair");
    ASSERT_CONTAINS(LOCKSTEP("status").out, "lost the slot");

    struct process *run = LOCKSTEP_START("run", "bench");
    AWAIT(strstr(process_err(run), "capture bench exited with code 3"));
    LOCKSTEP_OK("load", "bench", "--truncate");
    pgbench_await_writes(&bench, 20);
    pgbench_assert_equal(&bench);
    cr_assert_not(capture_says("last_error IS NOT NULL"));
}

Test(capture, it_outlasts_its_source_and_refuses_another)
{
    struct pgbench bench = start_bench();
    LOCKSTEP_OK("load", "bench");
    pg_server_stop(bench.source_server);
    struct process *capture = LOCKSTEP_START("capture", "bench");
    AWAIT(capture_says("last_error IS NOT NULL AND stopped = 0"));
    ASSERT_EXITS(0, process_kill(capture, SIGTERM));

    capture = LOCKSTEP_START("capture", "bench");
    pg_server_start(bench.source_server);
    AWAIT(!capture_says("last_error IS NOT NULL"));
    LOCKSTEP_OK("modify", "bench", scene_format("source=%s", bench.target));
    ASSERT_CONTAINS(ASSERT_EXITS(3, process_wait(capture)).err, "different database");
    cr_assert(capture_says("stopped = 1"));
}

Test(capture, a_signal_ends_it_while_the_source_says_nothing)
{
    int listener;
    int port = port_listen(&listener);
    fcntl(listener, F_SETFL, O_NONBLOCK);
    LOCKSTEP_OK("group", "create", "g", "--target", "t.db", "lock_timeout_ms=600000", "--source",
                scene_format("postgresql://nobody@127.0.0.1:%d/db", port));
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "t");
    struct process *capture = LOCKSTEP_START("capture", "g");
    int connection = -1;
    AWAIT((connection = accept(listener, NULL, NULL)) >= 0);
    ASSERT_EXITS(0, process_kill(capture, SIGTERM));
    close(connection);
    close(listener);
}

Test(capture, only_an_empty_postgresql_source_is_spared_a_load)
{
    const char *source, *target;
    pg_server_with_ends(&source, &target);
    scene_sql(source, "CREATE TABLE public.t (id int PRIMARY KEY)");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target);
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "t");
    struct process *early = LOCKSTEP_START("capture", "g");
    AWAIT(strstr(process_err(early), "capturing for g") || !process_running(early));
    ASSERT_CONTAINS(process_err(early), "needs no load");
    LOCKSTEP_START("apply", "q");
    scene_sql(source, "INSERT INTO public.t VALUES (1)");
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
    pg_assert_equal(source, target, "public.t");

    LOCKSTEP_OK("group", "create", "late", "--source", source, "--target", "late.db");
    LOCKSTEP_OK("queue", "add", "r", "--group", "late", "--tables", "t");
    struct process *late = LOCKSTEP_START("capture", "late");
    AWAIT(strstr(process_err(late), "capturing for late"));
    scene_sql(source, "UPDATE public.t SET id = 2");
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT mcgname FROM mcgparms WHERE load_due = 1"),
                "late");
    LOCKSTEP_START("run", "late");
    LOCKSTEP_OK("wait", "late", "--timeout", "50");
    ASSERT_TEXT(scene_query("late.db", "SELECT id FROM t"), "2");
}

Test(capture, a_refusal_is_reported_by_wait_and_not_repeated_until_the_group_changes)
{
    const char *seed = "CREATE TABLE t (id INTEGER PRIMARY KEY); CREATE TABLE stray (id)";
    scene_sql("s.db", seed);
    scene_sql("t.db", seed);
    LOCKSTEP_OK("group", "create", "g", "--source", "s.db", "--target", "t.db");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "t");
    LOCKSTEP_OK("modify", "g", "trust");
    struct process *run = LOCKSTEP_START("run", "g");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "wait", "g").err, "stray");
    const char *refused = strstr(process_err(run), "capture g was refused");
    cr_assert(refused != NULL && strstr(refused, "started capture") == NULL);
    scene_sql("s.db", "DROP TABLE stray");
    LOCKSTEP_OK("modify", "g", "agents=2");
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
}
