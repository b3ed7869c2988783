/* Gaps under pgbench, each mended by the command that Lockstep advises. */
#include "tests/support/pgbench.h"
#include "tests/support/restored_source.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define ADVICE "lockstep verify bench --repair"

static struct pgbench bench;
static struct process *run;

static void enter(void)
{
    scene_enter();
    bench = pgbench_new();
    pgbench_create(&bench, "bank");
    scene_sql(bench.source,
              "CREATE TABLE public.owners (id serial PRIMARY KEY, email text UNIQUE);"
              "CREATE TABLE public.cards (gone int, owner int REFERENCES public.owners);"
              "ALTER TABLE public.cards DROP gone;"
              "INSERT INTO public.owners (email) VALUES ('a'), ('b'), ('c');"
              "INSERT INTO public.cards VALUES (1), (1), (3)");
    LOCKSTEP_OK("modify", "tellers", "tables+=*");
    LOCKSTEP_OK("modify", "bench", "heartbeat_ms=50");
    run = LOCKSTEP_START("run", "bench");
    pgbench_await_loaded();
    pgbench_await_writes(&bench, 20);
}

TestSuite(pg_mend, .init = enter, .fini = scene_leave);

static void shell(const char *script, const char *argument)
{
    process_expect(process_wait(process_start(ARGV("sh", "-c", script, argument))), 0, __FILE__,
                   __LINE__);
}

static void back_up(struct pg_server *server)
{
    pg_server_stop(server);
    shell("cp -a \"$0\" \"$0.backup\"", pg_server_directory(server));
    pg_server_start(server);
}

static void restore(struct pg_server *server)
{
    pg_server_stop(server);
    shell("rm -r \"$0\" && mv \"$0.backup\" \"$0\"", pg_server_directory(server));
    pg_server_start(server);
}

static void lose_slot(void)
{
    process_kill(run, SIGTERM);
    AWAIT(scene_query_int(bench.source, "SELECT count(*) FROM pg_replication_slots WHERE active") ==
          0);
    scene_sql(bench.source, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
}

static void await_advice(void)
{
    AWAIT(strstr(LOCKSTEP("status").out, ADVICE) != NULL);
}

static void assert_follows(void)
{
    pgbench_await_writes(&bench, 1);
    pgbench_await_progress(&bench);
    pgbench_assert_equal(&bench);
    LOCKSTEP_OK("verify", "bench");
    LOCKSTEP_OK("status", "--check");
}

/* Each try dies at the next step. */
static const char *mend_through_kills(void)
{
    const char *steps[] = {"begun", "slot_made", "lsns_forgotten", "queue_emptied", "written"};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        shell(scene_format("cd \"$0\" && grep -rhoP '(?<=CRASH_POINT\\(\")[^\"]+' --include='*.c' "
                           "ops capture coordinator sources targets queue | grep -vx mend.%s >'%s'",
                           steps[i], scene_path("crashes")),
              scene_source(""));
        setenv("TEST_CRASH_LOG", scene_path("crashes"), 1);
        LOCKSTEP_EXITS(128 + SIGKILL, "verify", "bench", "--repair");
        unsetenv("TEST_CRASH_LOG");
        pgbench_assert_balanced(bench.target);
        ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "bench", "--dry-run", "--json").out, ADVICE);
    }
    LOCKSTEP_EXITS(3, "failover", "bench", "--target", bench.target, "--dry-run");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "load", "bench").err, ADVICE);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "modify", "bench", "trust").err, ADVICE);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(5, "wait", "bench", "--lsn", "1", "--timeout", "0").err, ADVICE);
    return LOCKSTEP_OK("verify", "bench", "--repair").out;
}

Test(pg_mend, a_lost_slot_with_migrations_in_the_gap)
{
    const char *untouched = "SELECT xmin FROM public.owners WHERE id = 4";
    scene_sql(bench.source, "INSERT INTO public.owners (email) VALUES ('d');"
                            "CREATE ROLE app; CREATE SCHEMA \"a.b\"");
    scene_sql(bench.target, "CREATE ROLE app");
    scene_sql(bench.source,
              "CREATE TABLE \"a.b\".t (id int, gone int, n int);"
              "CREATE UNIQUE INDEX old ON \"a.b\".t (n);"
              "INSERT INTO \"a.b\".t VALUES (1, 1, 1), (1, 2, 2);"
              "GRANT ALL ON SCHEMA \"a.b\" TO app; ALTER TABLE \"a.b\".t OWNER TO app");
    LOCKSTEP_OK("verify", "bench");
    scene_sql(bench.target,
              "ALTER TABLE \"a.b\".t ADD own int; CREATE INDEX own ON \"a.b\".t (id)");
    const char *version = scene_query(bench.target, untouched);
    lose_slot();
    scene_sql(
        bench.source,
        "UPDATE public.owners SET email = 'x' WHERE id = 1;"
        "UPDATE public.owners SET email = 'a' WHERE id = 2;"
        "UPDATE public.owners SET email = 'b' WHERE id = 1;"
        "DELETE FROM public.cards WHERE owner = 3; DELETE FROM public.owners WHERE id = 3;"
        "INSERT INTO public.cards VALUES (1); SELECT setval('public.owners_id_seq', 7000);"
        "CREATE TABLE public.added AS SELECT 7 AS n; ALTER TABLE public.cards ADD note text;"
        "ALTER TABLE public.pgbench_tellers RENAME bid TO branch;"
        "DROP INDEX \"a.b\".old; UPDATE \"a.b\".t SET id = n, n = 0;"
        "ALTER TABLE \"a.b\".t DROP gone, ADD \"N m\" int, ADD at float8 NOT NULL DEFAULT random();"
        "UPDATE \"a.b\".t SET \"N m\" = id; ALTER TABLE \"a.b\".t ALTER \"N m\" SET NOT NULL;"
        "CREATE UNIQUE INDEX new ON \"a.b\".t (id) WHERE n = 0");
    scene_sql(bench.source, "SELECT lo_from_bytea(77777, 'large')");
    pgbench_await_writes(&bench, 20);
    LOCKSTEP_START("run", "bench");
    await_advice();
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "verify", "bench").err, ADVICE);
    LOCKSTEP_EXITS(2, "verify", "bench", "--repair", "--tables", "cards");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "verify", "bench", "--repair").err, "no column \"branch\"");
    cr_assert_eq(scene_query_int("lockstep.db", "SELECT mending FROM mcgparms"), 0);

    scene_sql(bench.target, "ALTER TABLE public.pgbench_tellers RENAME bid TO branch");
    ASSERT_CONTAINS(mend_through_kills(), "mended a gap");
    ASSERT_TEXT(scene_query(bench.target, untouched), version);
    scene_sql(bench.source, "ALTER TABLE public.added ADD m int DEFAULT 8");
    assert_follows();
    ASSERT_TEXT(scene_query(bench.target, "TABLE public.added"), "7|8");
    ASSERT_TEXT(scene_query(bench.target, "SELECT encode(lo_get(77777), 'escape')"), "large");
    const char *altered = "SELECT id, n, \"N m\", at FROM \"a.b\".t ORDER BY 1";
    ASSERT_TEXT(scene_query(bench.target, altered), scene_query(bench.source, altered));
    ASSERT_TEXT(scene_query(bench.target, "SELECT count(own), min(indexname), max(indexname)"
                                          " FROM \"a.b\".t, pg_indexes WHERE tablename = 't'"),
                "0|new|own");
    pg_assert_equal(bench.source, bench.target, "public.owners");
    pg_assert_equal(bench.source, bench.target, "public.cards");
    LOCKSTEP_OK("failover", "bench");
    cr_assert_gt(scene_query_int(bench.target, "SELECT nextval('public.owners_id_seq')"), 7000);
}

Test(pg_mend, a_restored_source_and_then_a_restored_target)
{
    back_up(bench.source_server);
    scene_sql(bench.source, "INSERT INTO public.cards VALUES (2); SELECT pg_switch_wal();"
                            "SELECT pg_logical_emit_message(true, '', repeat('x', 8000000));"
                            "CREATE TABLE public.lost (n int); DROP TABLE public.lost");
    LOCKSTEP_OK("wait", "bench");
    const char *position = "SELECT max(applied_lsn) FROM mcgsync";
    int64_t old_lsn = scene_query_int("lockstep.db", position);
    restore(bench.source_server);
    pgbench_await_writes(&bench, 20);
    await_advice();
    LOCKSTEP_OK("verify", "bench", "--repair");
    cr_assert_lt(scene_query_int("lockstep.db", position), old_lsn);
    cr_assert_lt(scene_query_int(bench.target, "SELECT lsn FROM lockstep.lockstep_position"),
                 old_lsn);
    scene_sql(bench.source, "CREATE TABLE public.later AS SELECT 1 AS n");
    assert_follows();

    back_up(bench.target_server);
    int64_t saved_lsn = scene_query_int("lockstep.db", position);
    pgbench_await_writes(&bench, 20);
    pgbench_await_progress(&bench);
    AWAIT(scene_query_int(pgbench_store("history"), "SELECT deleted_lsn FROM queue_state") >
          saved_lsn + 5000);
    restore(bench.target_server);
    await_advice();
    ASSERT_CONTAINS(LOCKSTEP_OK("verify", "bench", "--repair").out, "the target was replaced");
    assert_follows();
}

Test(pg_mend, pg_upgrade_and_then_a_dump_and_restore)
{
    lose_slot();
    pgbench_await_writes(&bench, 20);
    pgbench_stop_writing(&bench);
    bench.source_server = pg_server_upgrade(bench.source_server);
    bench.source = pg_server_url(bench.source_server, "bank");
    LOCKSTEP_OK("modify", "bench", scene_format("source=%s", bench.source));
    LOCKSTEP_START("run", "bench");
    pgbench_await_writes(&bench, 20);
    await_advice();
    LOCKSTEP_OK("verify", "bench", "--repair");
    scene_sql(bench.source, "ALTER TABLE public.owners ADD age int DEFAULT 30");
    assert_follows();

    const char *copy = pg_server_url(bench.source_server, "copy");
    LOCKSTEP_OK("modify", "bench", scene_format("source=%s", copy));
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "verify", "bench", "--repair").err, "none of the group's");
    scene_sql(bench.source, "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots");
    shell(scene_format("'%s' '%s' | '%s' -q -v ON_ERROR_STOP=1 \"$0\"",
                       pg_server_program("pg_dump"), bench.source, pg_server_program("psql")),
          copy);
    AWAIT(scene_query_int(copy, "SELECT count(*) FROM pg_replication_slots WHERE active") == 0);
    scene_sql(bench.source, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
    bench.source = copy;
    pgbench_await_writes(&bench, 20);
    LOCKSTEP_OK("verify", "bench", "--repair");
    scene_sql(bench.source, "ALTER TABLE public.cards ADD note text DEFAULT 'new'");
    assert_follows();
}

Test(pg_mend, the_repair_of_a_stopped_queue_shows_readers_no_torn_target)
{
    const char *insert = "INSERT INTO public.pgbench_accounts VALUES (5000, 1, 0, '')";
    scene_sql(bench.target, insert);
    scene_sql(bench.source, insert);
    AWAIT(scene_query_int("lockstep.db", "SELECT max(stopped) FROM mcgsync") == 1);
    pgbench_await_writes(&bench, 20);
    struct process *repair = LOCKSTEP_START("verify", "bench", "--repair");
    AWAIT((pgbench_assert_balanced(bench.target), !process_running(repair)));
    ASSERT_CONTAINS(process_expect(process_wait(repair), 0, __FILE__, __LINE__).out,
                    "queue accounts was stopped");
    assert_follows();
}

Test(pg_mend, a_lost_slot_without_logged_migrations_and_then_a_new_sqlite_target)
{
    LOCKSTEP_OK("modify", "bench", "mode=received", "ddl=off");
    LOCKSTEP_OK("wait", "bench");
    lose_slot();
    pgbench_await_writes(&bench, 20);
    LOCKSTEP_OK("verify", "bench", "--repair");
    pgbench_assert_balanced(bench.target);
    LOCKSTEP_START("run", "bench");
    pgbench_assert_equal(&bench);

    LOCKSTEP_OK("modify", "bench", "target=new.db");
    pgbench_await_writes(&bench, 20);
    LOCKSTEP_OK("verify", "bench", "--repair");
    pgbench_await_writes(&bench, 20);
    LOCKSTEP_OK("verify", "bench");
}

TestSuite(pg_mend_control, .init = scene_enter, .fini = scene_leave);

Test(pg_mend_control, lsns_go_back_in_a_postgresql_control_store)
{
    setenv("LOCKSTEP_CONTROL", pg_server_url(pg_server_new(NULL), "control"), 1);
    restored_source_play(scene_path("q.db"));
}
