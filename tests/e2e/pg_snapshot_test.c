/* snapshot on a PostgreSQL target, under pgbench. */
#include "tests/support/pgbench.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_SNAPSHOTS 15

#define PSQL "\"$0\" -XAtq -v ON_ERROR_STOP=1 \"$1\" "
#define IN_SNAPSHOT                                                                                \
    "-c 'BEGIN ISOLATION LEVEL REPEATABLE READ'"                                                   \
    " -c \"SET TRANSACTION SNAPSHOT '$LOCKSTEP_SNAPSHOT'\" -c \"$2\""

static const char balanced[] = "SELECT count(DISTINCT total) FROM ("
                               " SELECT sum(abalance) AS total FROM pgbench_accounts UNION ALL"
                               " SELECT sum(tbalance) FROM pgbench_tellers UNION ALL"
                               " SELECT sum(bbalance) FROM pgbench_branches UNION ALL"
                               " SELECT coalesce(sum(delta), 0) FROM pgbench_history) sums";

TestSuite(pg_snapshot, .init = scene_enter, .fini = scene_leave);

static struct process *start(struct pgbench *bench, const char *script, const char *query)
{
    return LOCKSTEP_START("snapshot", "bench", "--", "sh", "-c", script, pg_server_program("psql"),
                          bench->target, query);
}

static const char *finish(struct process *process)
{
    return process_expect(process_wait(process), 0, __FILE__, __LINE__).out;
}

static void assert_snapshots_balance(struct pgbench *bench, long count)
{
    int64_t before = pgbench_sums(bench->target).history_rows;
    long torn = 0;
    for (long i = 0; i < count; i++) {
        ASSERT_TEXT(finish(start(bench, PSQL IN_SNAPSHOT, balanced)), "1\n");
        torn += scene_query_int(bench->target, balanced) > 1;
    }
    AWAIT(torn > 0 || scene_query_int(bench->target, balanced) > 1);
    AWAIT(pgbench_sums(bench->target).history_rows > before);
    cr_log_info("%ld snapshots balanced; %ld plain reads between them did not", count, torn);
}

static void assert_dump_balances(struct pgbench *bench)
{
    const char *restored = pg_server_url(bench->target_server, "restored");
    LOCKSTEP_OK("snapshot", "bench", "--", "sh", "-c",
                "\"$0\" --snapshot=$LOCKSTEP_SNAPSHOT -n public -Fd -j2 -f dump \"$1\"",
                pg_server_program("pg_dump"), bench->target);
    scene_sql(restored, "DROP SCHEMA public");
    finish(process_start(ARGV(pg_server_program("pg_restore"), "-d", restored, "dump")));
    pgbench_assert_balanced(restored);
    cr_assert_gt(pgbench_sums(restored).history_rows, 0);
}

/* TRUNCATE would empty the table for the snapshot too. */
static void assert_view_outlasts_a_reload(struct pgbench *bench)
{
    const char *query = "SELECT count(*) FROM pgbench_history";
    struct process *reader = start(bench, PSQL IN_SNAPSHOT "; read -r _; " PSQL IN_SNAPSHOT, query);
    AWAIT(strchr(process_out(reader), '\n') != NULL);
    const char *first = process_out(reader);
    AWAIT(scene_query_int(bench->target, query) > strtoll(first, NULL, 10));
    LOCKSTEP_OK("load", "bench", "--tables", "pgbench_history", "--truncate");
    ASSERT_TEXT(finish(reader), scene_format("%s%s", first, first));
}

/* A time that has yet to come at the source; NULL if apply passed it before `modify` got there. */
static const char *try_holding_soon(const struct pgbench *bench)
{
    const char *soon = scene_query(bench->source, "SELECT (now() + interval '0.7 s')::text");
    struct outcome outcome =
        LOCKSTEP("modify", "bench", "mode=received", scene_format("applyupto=%s", soon));
    if (outcome.code != 0) {
        ASSERT_CONTAINS(outcome.err, "is before what is applied");
        return NULL;
    }
    return soon;
}

Test(pg_snapshot, every_snapshot_balances_while_plain_reads_do_not)
{
    long count = scene_setting("TEST_SNAPSHOTS", DEFAULT_SNAPSHOTS);
    struct pgbench bench = pgbench_new();
    pgbench_create(&bench, "snap");
    LOCKSTEP_OK("modify", "bench", "mode=received");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "snapshot", "bench", "--", "true").err, "load");
    pgbench_await_writes(&bench, 1);
    LOCKSTEP_OK("load", "bench");
    ASSERT_TEXT(finish(start(&bench, PSQL IN_SNAPSHOT, balanced)), "1\n");
    LOCKSTEP_START("run", "bench");
    LOCKSTEP_OK("wait", "bench", "--timeout", "50");

    assert_snapshots_balance(&bench, count);
    assert_dump_balances(&bench);
    assert_view_outlasts_a_reload(&bench);
    LOCKSTEP_OK("modify", "bench", "mode=step", "step_ms=200");
    assert_snapshots_balance(&bench, 3);

    const char *soon = NULL;
    AWAIT((soon = try_holding_soon(&bench)) != NULL);
    AWAIT(scene_query_int("lockstep.db",
                          "SELECT count(*) FROM mcgsync JOIN mcgparms"
                          " WHERE applied_lsn = applyupto_lsn") == PGBENCH_QUEUE_COUNT);
    pgbench_assert_balanced(bench.target);
    ASSERT_TEXT(scene_query(bench.target, scene_format("SELECT max(mtime) <= '%s'::timestamptz"
                                                       " FROM pgbench_history",
                                                       soon)),
                "1");
    LOCKSTEP_OK("modify", "bench", "applyupto=none");
    pgbench_assert_equal(&bench);
}
