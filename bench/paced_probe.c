/* A source that keeps a fixed pace, and times each transaction until a reader can see all of it.
 *
 *     paced_probe TARGET RESULTS COUNT PER_SECOND TABLE... | lockstep put GROUP
 *
 * Transaction n inserts id n into every table. RESULTS gets one latency a line, in microseconds.
 * Each counts from when its transaction was due, so a stall that blocks the pipe is not hidden. */
#include "base/buf.h"
#include "base/clock.h"
#include "bench/tool.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define PROBE_INTERVAL_NS 200000
#define TIMEOUT_US (60 * US_PER_SECOND)

enum {
    ARG_TARGET = 1,
    ARG_RESULTS,
    ARG_COUNT,
    ARG_PER_SECOND,
    ARG_TABLES
};

struct run {
    char **tables; /* Ends with NULL. */
    int64_t count;
    int64_t per_second;
    int64_t start_us;
};

static int64_t due_us(const struct run *run, int64_t id)
{
    return run->start_us + (id - 1) * US_PER_SECOND / run->per_second;
}

static void send_transaction(const struct run *run, int64_t id)
{
    printf("{\"lsn\":%" PRId64 ",\"changes\":[", id);
    for (char **table = run->tables; *table; table++) {
        printf("%s{\"op\":\"insert\",\"table\":\"%s\",\"row\":{\"id\":%" PRId64 "}}",
               table == run->tables ? "" : ",", *table, id);
    }
    if (puts("]}") == EOF || fflush(stdout) != 0) {
        tool_fail("cannot write transaction %" PRId64, id);
    }
}

/* Gives the highest id that every table has. */
static sqlite3_stmt *prepare_probe(sqlite3 *db, const struct run *run)
{
    struct buf text = {0};
    buf_add_format(&text, "SELECT min(%" PRId64, run->count);
    for (char **table = run->tables; *table; table++) {
        buf_add_format(&text, ", (SELECT coalesce(max(id), 0) FROM %s)", *table);
    }
    buf_add_char(&text, ')');
    sqlite3_stmt *probe = tool_prepare(db, buf_text(&text));
    buf_free(&text);
    return probe;
}

static void send_and_probe(const struct run *run, sqlite3_stmt *probe, FILE *results)
{
    int64_t sent = 0;
    int64_t seen = 0;
    while (seen < run->count) {
        while (sent < run->count && due_us(run, sent + 1) <= clock_monotonic_us()) {
            send_transaction(run, ++sent);
        }
        int64_t visible = tool_run(probe);
        int64_t now_us = clock_monotonic_us();
        while (seen < visible) {
            fprintf(results, "%" PRId64 "\n", now_us - due_us(run, ++seen));
        }
        if (now_us - due_us(run, seen + 1) > TIMEOUT_US) {
            tool_fail("transaction %" PRId64 " never reached the target", seen + 1);
        }
        nanosleep(&(struct timespec){.tv_nsec = PROBE_INTERVAL_NS}, NULL);
    }
}

int main(int argc, char **argv)
{
    if (argc <= ARG_TABLES) {
        tool_fail("usage: paced_probe TARGET RESULTS COUNT PER_SECOND TABLE...");
    }
    struct run run = {
        .tables = argv + ARG_TABLES,
        .count = tool_count(argv[ARG_COUNT]),
        .per_second = tool_count(argv[ARG_PER_SECOND]),
    };
    FILE *results = fopen(argv[ARG_RESULTS], "w");
    if (!results) {
        tool_fail("cannot create %s", argv[ARG_RESULTS]);
    }
    sqlite3 *db = tool_open(argv[ARG_TARGET]);
    sqlite3_stmt *probe = prepare_probe(db, &run);

    run.start_us = clock_monotonic_us();
    send_and_probe(&run, probe, results);

    sqlite3_finalize(probe);
    sqlite3_close(db);
    if (fclose(results) != 0) {
        tool_fail("cannot write %s", argv[ARG_RESULTS]);
    }
    return EXIT_SUCCESS;
}
