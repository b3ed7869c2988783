/* verify under pgbench, and at size. docs/internals/development.md has the variables that make
 * these long. */
#include "tests/support/pgbench.h"
#include "tests/support/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TestSuite(verify_load, .init = scene_enter, .fini = scene_leave);

Test(verify_load, is_clean_every_time_under_pgbench)
{
    struct pgbench bench = pgbench_new();
    pgbench_create(&bench, "bench");
    pgbench_write(&bench);
    LOCKSTEP_START("run", "bench");
    pgbench_await_loaded();
    long rounds = scene_setting("TEST_VERIFY_ROUNDS", 3);
    for (long i = 0; i < rounds; i++) {
        pgbench_await_writes(&bench, 20);
        LOCKSTEP_OK("verify", "bench");
    }
    cr_log_info("%ld of %ld were clean", rounds, rounds);

    scene_sql(bench.target, "UPDATE pgbench_accounts SET bid = 2 WHERE aid % 2 = 0;"
                            "DELETE FROM pgbench_history WHERE tid = 1");
    ASSERT_FIELD(LOCKSTEP_EXITS(3, "verify", "bench", "--json").out, "tables.1.equal", "true");
    LOCKSTEP_OK("verify", "bench", "--repair");
    pgbench_await_writes(&bench, 50);
    pgbench_assert_equal(&bench);
}

/* Follows the process's own peak, which only rises, for as long as it can be read. */
static const char *run_measured(const char *what, int code, struct process *process)
{
    long peak_kb = 0;
    const char *path = scene_format("/proc/%d/status", (int)process_pid(process));
    for (int64_t since_us = 0; process_running(process);) {
        FILE *status = fopen(path, "re");
        for (char line[256]; status != NULL && fgets(line, sizeof line, status) != NULL;) {
            peak_kb = strncmp(line, "VmHWM:", 6) == 0 ? strtol(line + 6, NULL, 10) : peak_kb;
        }
        if (status != NULL) {
            (void)fclose(status);
        }
        scene_pause(&since_us, what, __FILE__, __LINE__);
    }
    const char *out = process_expect(process_wait(process), code, __FILE__, __LINE__).out;
    cr_log_info("%s: %s s, peak %ld MB", what, report_field(out, "seconds"), peak_kb / 1024);
    return out;
}

Test(verify_load, finds_one_altered_value_among_many_rows)
{
    long rows = scene_setting("TEST_VERIFY_ROWS", 20000);
    const char *source, *target;
    pg_server_with_ends(&source, &target);
    scene_sql(source, scene_format("CREATE TABLE t (id int, n int, filler char(84));"
                                   "INSERT INTO t SELECT n, 0, '' FROM generate_series(1, %ld) n;"
                                   "ALTER TABLE t ADD PRIMARY KEY (id); ANALYZE t",
                                   rows));
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, "heartbeat_ms=20");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "t");
    LOCKSTEP_OK("load", "g");
    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    run_measured("equal", 0, LOCKSTEP_START("verify", "g", "--json"));

    scene_sql(target, scene_format("UPDATE t SET n = 1 WHERE id = %ld", rows / 2));
    const char *found = run_measured("one value", 3, LOCKSTEP_START("verify", "g", "--json"));
    ASSERT_FIELD(found, "tables.0.changed", "1");
    ASSERT_FIELD(found, "tables.0.differences.0.key.id", scene_format("%ld", rows / 2));
    ASSERT_FIELD(found, "tables.0.differences.0.columns.0", "n");

    scene_sql(target, "UPDATE t SET n = 1 WHERE id % 4 = 0");
    scene_sql(target, "UPDATE t SET n = 0 WHERE id % 4 <> 0 AND n = 1");
    found = run_measured("a quarter", 0, LOCKSTEP_START("verify", "g", "--json", "--repair"));
    ASSERT_FIELD(found, "tables.0.changed", scene_format("%ld", rows / 4));
    ASSERT_TEXT(scene_query(target, "SELECT count(*), sum(n) FROM t"), scene_format("%ld|0", rows));
}
