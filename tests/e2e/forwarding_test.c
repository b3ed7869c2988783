/* mode=atomic with each queue's file on a host of its own. Every transaction adds as many rows to
 * one table as to the others. */
#include "base/mem.h"
#include "tests/support/pg_server.h"
#include "tests/support/report.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HOSTS 3

static const char *const queues[HOSTS] = {"a", "b", "c"};
static struct pg_server *server;
static const char *database;
static struct process *appliers[HOSTS];
static int lsn;
static int rows;

/* Each host has a folder, and looks for every queue in it. -1 sees the files where they are. */
static void move_to(int host)
{
    for (int i = 0; i < HOSTS; i++) {
        const char *path = scene_format("%s/%s.db", queues[host >= 0 ? host : i], queues[i]);
        cr_assert_eq(setenv(scene_format("STORE_%d", i), scene_path(path), 1), 0);
    }
}

static void shell(const char *script)
{
    RUN_OK(ARGV("sh", "-c", script));
}

static void enter(void)
{
    scene_enter();
    server = pg_server_new(NULL);
    database = pg_server_url(server, "postgres");
    setenv("LOCKSTEP_CONTROL", database, 1);
    shell("mkdir a b c");
    move_to(-1);
    LOCKSTEP_OK("group", "create", "g", "--target", database, "mode=atomic", "memory_limit_mb=1");
    for (int i = 0; i < HOSTS; i++) {
        scene_sql(database, scene_format("CREATE TABLE public.%s (id int PRIMARY KEY, note text)",
                                         queues[i]));
        LOCKSTEP_OK("queue", "add", queues[i], "--group", "g", "--tables", queues[i], "--store",
                    scene_format("env:STORE_%d", i));
    }
}

TestSuite(forwarding, .init = enter, .fini = scene_leave);

static void start(int host)
{
    move_to(host);
    appliers[host] = LOCKSTEP_START("apply", queues[host]);
}

static void put(int transactions, int rows_each, int width)
{
    FILE *file = fopen("in.jsonl", "w");
    cr_assert_not_null(file);
    for (; transactions > 0; transactions--, rows += rows_each) {
        (void)fprintf(file, "{\"lsn\":%d,\"changes\":[", ++lsn);
        for (int i = 0; i < rows_each * HOSTS; i++) {
            (void)fprintf(
                file,
                "%s{\"op\":\"insert\",\"table\":\"%s\",\"row\":{\"id\":%d,\"note\":\"%0*d\"}}",
                i > 0 ? "," : "", queues[i % HOSTS], rows + i / HOSTS, width, i);
        }
        (void)fputs("]}\n", file);
    }
    cr_assert_eq(fclose(file), 0);
    move_to(-1);
    LOCKSTEP_OK("put", "g", "in.jsonl");
}

static int64_t read_whole(void)
{
    int64_t count = scene_query_int(
        database, "SELECT CASE WHEN a = b AND b = c THEN a ELSE -1 END FROM"
                  " (SELECT count(*) a FROM public.a) a, (SELECT count(*) b FROM public.b) b,"
                  " (SELECT count(*) c FROM public.c) c");
    cr_assert_geq(count, 0, "a read is torn");
    return count;
}

static const char *forwarded(void)
{
    return scene_query(database,
                       "SELECT string_agg(recvq, '') FROM mcgsync WHERE is_forwarded = 1");
}

/* The host whose queue is not forwarded. */
static int find_leader(void)
{
    const char *names = NULL;
    AWAIT(strlen(names = forwarded()) == HOSTS - 1);
    int host = 0;
    while (host < HOSTS - 1 && strstr(names, queues[host]) != NULL) {
        host++;
    }
    return host;
}

Test(forwarding, rounds_stay_whole_through_kills_of_every_host_and_a_crash_of_the_server)
{
    LOCKSTEP_OK("modify", "g", "batch_transactions=5");
    for (int host = 0; host < HOSTS; host++) {
        start(host);
    }
    for (int victim = 0; victim <= HOSTS; victim++) {
        int before = rows;
        put(100, 1, 20000);
        AWAIT(read_whole() > before);
        if (victim < HOSTS) {
            process_kill(appliers[victim], SIGKILL);
            start(victim);
        } else {
            pg_server_crash(server);
            pg_server_start(server);
        }
        AWAIT(read_whole() == rows);
    }
    for (int host = 0; host < HOSTS; host++) {
        const char *store = scene_format("%s/%s.db", queues[host], queues[host]);
        AWAIT(scene_query_int(store, "SELECT count(*) FROM frames") == 0);
    }
    LOCKSTEP_OK("snapshot", "g", "--", "true");
}

Test(forwarding, a_file_of_the_same_name_is_not_taken_for_the_queue)
{
    /* Every host gets copies, which hold other transactions up to a higher LSN. */
    shell("mkdir empty && cp ?/?.db empty");
    put(9, 1, 7);
    shell("mkdir other && mv ?/?.db other && for q in a b c; do cp other/* $q; cp empty/$q.db $q;"
          " done");
    lsn = rows = 0;
    put(3, 2, 1);
    for (int host = 0; host < HOSTS; host++) {
        start(host);
    }
    AWAIT(read_whole() == rows);
    ASSERT_TEXT(scene_query(database, "SELECT max(length(note)) FROM (TABLE public.a UNION"
                                      " TABLE public.b UNION TABLE public.c) t"),
                "1");
    move_to(0);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "failover", "g").err, "where every store can be opened");

    /* Without its applier a queue holds the group, and the others are not taken for lost. */
    for (int host = 0; host < HOSTS; host++) {
        process_kill(appliers[host], SIGKILL);
    }
    start(0);
    start(1);
    AWAIT(scene_query_int(database,
                          "SELECT count(*) FROM mcgsync WHERE last_error LIKE '%queue c%forward it'"
                          " AND last_hint LIKE '%: lockstep apply c'") == 2);
    move_to(2);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "failover", "g").err, "where every store can be opened");
    start(2);
    put(1, 1, 1);
    AWAIT(read_whole() == rows);
}

Test(forwarding, nothing_is_forwarded_where_every_queue_can_be_opened)
{
    LOCKSTEP_START("run", "g");
    put(3, 1, 1);
    AWAIT(read_whole() == rows);
    ASSERT_TEXT(forwarded(), "NULL");
}

static long peak_kb(struct process *process)
{
    const char *status = scene_read(scene_format("/proc/%d/status", (int)process_pid(process)));
    const char *line = strstr(status, "VmHWM:");
    return line != NULL ? strtol(line + strlen("VmHWM:"), NULL, 10) : 0;
}

static bool space_is_bounded(void)
{
    int64_t bytes = scene_query_int(database, "SELECT pg_total_relation_size('forwarded_frames')");
    cr_assert_lt(bytes, 40 * (int64_t)MEBIBYTE);
    return true;
}

/* Each frame is forwarded twice: to find the transaction's end, and to apply it. */
Test(forwarding, a_transaction_of_any_size_takes_bounded_space)
{
    for (int host = 0; host < HOSTS; host++) {
        start(host);
    }
    int size = (int)scene_setting("TEST_TRANSACTION_ROWS", 1500);
    for (int factor = 1; factor <= 10; factor *= 10) {
        put(1, size * factor, 1000);
        AWAIT(space_is_bounded() && read_whole() == rows);
        cr_log_info("%d rows of 1 kB on each queue: the leader's memory peaked at %ld kB",
                    size * factor, peak_kb(appliers[find_leader()]));
    }
}
