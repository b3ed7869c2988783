#include "tests/support/pgbench.h"

#include <signal.h>
#include <stdlib.h>

const char *const pgbench_queues[PGBENCH_QUEUE_COUNT] = {"accounts", "branches", "history",
                                                         "tellers"};

/* pgbench's own transaction, over fewer rows than its smallest scale has. */
static const char script[] =
    "\\set aid random(1, 1000)\n"
    "\\set bid random(1, 4)\n"
    "\\set tid random(1, 10)\n"
    "\\set delta random(-5000, 5000)\n"
    "BEGIN;\n"
    "UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;\n"
    "UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid;\n"
    "UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = :bid;\n"
    "INSERT INTO pgbench_history (tid, bid, aid, delta, mtime)"
    " VALUES (:tid, :bid, :aid, :delta, CURRENT_TIMESTAMP);\n"
    "END;\n";

struct pgbench pgbench_new(void)
{
    return (struct pgbench){
        .source_server = pg_server_new(NULL),
        .target_server = pg_server_new(NULL),
    };
}

const char *pgbench_store(const char *queue)
{
    return scene_format("lockstep.db.queues/%s.db", queue);
}

void pgbench_create(struct pgbench *bench, const char *database)
{
    bench->source = pg_server_url(bench->source_server, database);
    bench->target = bench->targets_sqlite ? scene_format("%s.db", database)
                                          : pg_server_url(bench->target_server, database);
    struct process *init =
        process_start(ARGV(pg_server_program("pgbench"), "-i", "-I", "tp", bench->source));
    process_expect(process_wait(init), 0, __FILE__, __LINE__);
    scene_sql(bench->source,
              "ALTER TABLE public.pgbench_history REPLICA IDENTITY FULL;"
              "INSERT INTO public.pgbench_branches SELECT n, 0 FROM generate_series(1, 4) n;"
              "INSERT INTO public.pgbench_tellers SELECT n, 1, 0 FROM generate_series(1, 10) n;"
              "INSERT INTO public.pgbench_accounts SELECT n, 1, 0, ''"
              " FROM generate_series(1, 1000) n");
    LOCKSTEP_OK("group", "create", "bench", "--source", bench->source, "--target", bench->target);
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        const char *store =
            bench->brokers != NULL
                ? scene_format("kafka://%s/%s.%s", bench->brokers, database, pgbench_queues[i])
                : pgbench_store(pgbench_queues[i]);
        LOCKSTEP_OK("queue", "add", pgbench_queues[i], "--group", "bench", "--tables",
                    scene_format("pgbench_%s", pgbench_queues[i]), "--store", store);
    }
}

void pgbench_write(struct pgbench *bench)
{
    if (bench->writer && process_running(bench->writer)) {
        return;
    }
    scene_write("pgbench.sql", script);
    bench->writer = process_start(ARGV(pg_server_program("pgbench"), "-n", "-f", "pgbench.sql",
                                       "-c", "2", "-R", "500", "-T", "86400", bench->source));
}

void pgbench_stop_writing(struct pgbench *bench)
{
    if (bench->writer && process_running(bench->writer)) {
        process_kill(bench->writer, SIGKILL);
    }
    bench->writer = NULL;
    /* A commit that was already sent still goes through. */
    AWAIT(scene_query_int(bench->source, "SELECT count(*) FROM pg_stat_activity"
                                         " WHERE application_name = 'pgbench'") == 0);
}

void pgbench_await_writes(struct pgbench *bench, int64_t count)
{
    const char *query = "SELECT count(*) FROM public.pgbench_history";
    int64_t goal = scene_query_int(bench->source, query) + count;
    AWAIT((pgbench_write(bench), scene_query_int(bench->source, query) >= goal));
}

void pgbench_await_loaded(void)
{
    AWAIT(scene_query_int("lockstep.db", "SELECT load_due FROM mcgparms") == 0);
}

struct pgbench_sums pgbench_sums(const char *url)
{
    const char *row = scene_query(url, "SELECT (SELECT sum(abalance) FROM pgbench_accounts),"
                                       " (SELECT sum(tbalance) FROM pgbench_tellers),"
                                       " (SELECT sum(bbalance) FROM pgbench_branches),"
                                       " coalesce(sum(delta), 0), count(*)"
                                       " FROM pgbench_history");
    int64_t values[5];
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        char *end = NULL;
        values[i] = strtoll(row, &end, 10);
        cr_assert(end != row, "a table is empty: %s", row);
        row = *end == '|' ? end + 1 : end;
    }
    return (struct pgbench_sums){values[0], values[1], values[2], values[3], values[4]};
}

static struct pgbench_sums read_balanced(const char *url)
{
    struct pgbench_sums sums = pgbench_sums(url);
    cr_assert(sums.accounts == sums.history && sums.tellers == sums.history &&
                  sums.branches == sums.history,
              "the sums differ: accounts %lld, tellers %lld, branches %lld, history %lld",
              (long long)sums.accounts, (long long)sums.tellers, (long long)sums.branches,
              (long long)sums.history);
    return sums;
}

void pgbench_assert_balanced(const char *url)
{
    read_balanced(url);
}

void pgbench_await_progress(const struct pgbench *bench)
{
    int64_t rows = pgbench_sums(bench->source).history_rows;
    AWAIT(read_balanced(bench->target).history_rows > rows);
}

void pgbench_assert_equal(struct pgbench *bench)
{
    pgbench_stop_writing(bench);
    LOCKSTEP_OK("wait", "bench", "--timeout", "50");
    for (size_t i = 0; i < PGBENCH_QUEUE_COUNT; i++) {
        pg_assert_equal(bench->source, bench->target,
                        scene_format("public.pgbench_%s", pgbench_queues[i]));
    }
}
