/* Kills real processes at every crash point in the source, often with a power loss after. */
#include "base/buf.h"
#include "base/mem.h"
#include "base/text.h"
#include "tests/support/consumer.h"
#include "tests/support/hazards.h"
#include "tests/support/pg_server.h"
#include "tests/support/story.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

TestSuite(crash, .init = scene_enter, .fini = scene_leave);

static struct fault_run fault_run_new(void)
{
    scene_seed(20260501);
    return (struct fault_run){.hazard = hazard_crashes()};
}

/* Of the points in the source, those whose names do, or do not, match `names_of`; without those in
 * folders named `skipped`. */
static const char *list_points(const char *grep, const char *names_of, const char *skipped)
{
    const char *script =
        "cd \"$0\"; grep -rhoP '(?<=CRASH_POINT\\(\")[^\"]+' --include='*.c' --exclude-dir=build"
        " --exclude-dir=tests --exclude-dir=\"$2\" . | grep $1 \"$3\"";
    struct process *search =
        process_start(ARGV("sh", "-c", script, scene_source(""), grep, skipped, names_of));
    return process_expect(process_wait(search), 0, __FILE__, __LINE__).out;
}

static void assert_reached(const char *reached, const char *grep, const char *names_of,
                           const char *skipped)
{
    const char *names = list_points(grep, names_of, skipped);
    int count = 0;
    for (const char *end; (end = strchr(names, '\n')) != NULL; names = end + 1, count++) {
        int size = (int)(end - names);
        cr_expect(strstr(reached, scene_format("\n%.*s\n", size, names)) != NULL,
                  "crash point %.*s was never reached", size, names);
    }
    cr_log_info("%d crash points", count);
}

Test(crash, in_put_apply_prune_modify_and_failover)
{
    struct fault_run fault_run = fault_run_new();
    story_fed(&fault_run);
    assert_reached(hazard_points_reached(), "-Ev",
                   "^(capture|load|mend|barrier|stream|receiver|webhook)\\.", "postgres");
}

Test(crash, in_put_and_apply_where_queues_commit_apart)
{
    struct fault_run fault_run = fault_run_new();
    fault_run.commits_apart = true;
    story_fed(&fault_run);
}

Test(crash, in_capture_and_load_from_sqlite)
{
    struct fault_run fault_run = fault_run_new();
    fault_run.source = "source.db";
    fault_run.awaits_trim = true;
    story_captured(&fault_run);
    assert_reached(hazard_points_reached(), "-E", "^(capture|load|mend)\\.", "postgres");
}

Test(crash, in_capture_load_apply_and_failover_on_postgresql)
{
    struct fault_run fault_run = fault_run_new();
    pg_server_with_ends(&fault_run.source, &fault_run.target);
    story_captured(&fault_run);
    assert_reached(hazard_points_reached(), "-E", "^(capture|load|mend)\\.", "sqlite");
}

/* Runs a command until it gets past every crash point that has not killed one yet. */
static struct outcome survive(const char *const *argv)
{
    struct outcome outcome;
    do {
        outcome = process_wait(process_start(argv));
    } while (outcome.code == 128 + SIGKILL);
    return outcome;
}

static void keep_running(struct process **process, const char *command, const char *name)
{
    if (*process == NULL || !process_running(*process)) {
        *process = LOCKSTEP_START(command, name);
    }
}

static bool has_arrived(struct process *processes[3], const char *url, const char *query)
{
    keep_running(&processes[0], "capture", "g");
    keep_running(&processes[1], "apply", "qa");
    keep_running(&processes[2], "apply", "qb");
    return scene_query_int(url, query) > 0;
}

Test(crash, at_barriers)
{
    const char *source, *target;
    pg_server_with_ends(&source, &target);
    scene_sql(source, "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, "mode=received");
    LOCKSTEP_OK("queue", "add", "qa", "--group", "g", "--tables", "a");
    LOCKSTEP_OK("queue", "add", "qb", "--group", "g", "--tables", "b");
    LOCKSTEP_OK("load", "g");
    scene_sql(source, "BEGIN; INSERT INTO b VALUES (1); ALTER TABLE b RENAME TO c;"
                      " ALTER TABLE c ADD n serial; INSERT INTO c VALUES (2); COMMIT");
    scene_sql(source, "INSERT INTO c VALUES (3); INSERT INTO a VALUES (1)");
    scene_write(CRASH_LOG, "");
    cr_assert(setenv(CRASH_LOG_VARIABLE, scene_path(CRASH_LOG), 1) == 0);
    struct process *processes[3] = {0};
    AWAIT(has_arrived(processes, target, "SELECT count(*) FROM a"));
    process_kill(processes[1], SIGKILL);
    process_kill(processes[2], SIGKILL);

    scene_sql(target, "INSERT INTO a VALUES (-1)");
    scene_sql(source, "ALTER TABLE a ADD CONSTRAINT positive CHECK (id > 0)");
    AWAIT((keep_running(&processes[0], "capture", "g"),
           strstr(LOCKSTEP_OK("browse", "qa").out, "positive") != NULL &&
               strstr(LOCKSTEP_OK("browse", "qb").out, "\"ddl\"") != NULL));
    process_kill(processes[0], SIGKILL);
    process_expect(survive(ARGV(process_lockstep_path(), "failover", "g", "--before-ddl")), 0,
                   __FILE__, __LINE__);
    pg_assert_equal(source, target, "c");
    ASSERT_TEXT(
        scene_query(target, "SELECT count(*) FROM pg_constraint WHERE conname = 'positive'"), "0");
    assert_reached(scene_format("\n%s", scene_read(CRASH_LOG)), "-E", "^barrier\\.", "tests");
}

static const char *receiver_points = "\n";

/* Dies once at each point of a receiver that it passes, and after each the consumer takes all. */
static void survive_beside_consumer(const char *const *argv)
{
    static const char *others;
    others = others != NULL ? others : list_points("-Ev", "^receiver\\.", "tests");
    scene_write(CRASH_LOG, scene_format("\n%s", others));
    cr_assert(setenv(CRASH_LOG_VARIABLE, scene_path(CRASH_LOG), 1) == 0);
    struct outcome outcome;
    do {
        outcome = process_wait(process_start(argv));
        consumer_take("out");
    } while (outcome.code == 128 + SIGKILL);
    unsetenv(CRASH_LOG_VARIABLE);
    process_expect(outcome, 0, __FILE__, __LINE__);
    receiver_points = scene_format("%s%s", receiver_points, scene_read(CRASH_LOG));
}

static bool has_delivered(const char *row)
{
    survive_beside_consumer(ARGV(process_lockstep_path(), "apply", "qa", "--once"));
    survive_beside_consumer(ARGV(process_lockstep_path(), "apply", "qb", "--once"));
    return strstr(consumer_history(), row) != NULL;
}

/* A transaction that came twice would fail put, and one that was lost would leave a row out. */
Test(crash, in_load_and_delivery_to_a_folder)
{
    const char *schema = "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)";
    scene_sql("source.db",
              scene_format("%s; INSERT INTO a VALUES (0); INSERT INTO b VALUES (0)", schema));
    LOCKSTEP_OK("group", "create", "g", "--source", "source.db", "--target", "dir:out");
    LOCKSTEP_OK("queue", "add", "qa", "--group", "g", "--tables", "a");
    LOCKSTEP_OK("queue", "add", "qb", "--group", "g", "--tables", "b");
    survive_beside_consumer(ARGV(process_lockstep_path(), "load", "g"));
    LOCKSTEP_START("capture", "g");
    for (int id = 1; id <= 3; id++) {
        scene_sql(
            "source.db",
            scene_format("BEGIN; INSERT INTO a VALUES (%d); INSERT INTO b VALUES (%d); COMMIT", id,
                         id));
        AWAIT(has_delivered(scene_format("{\"id\":%d}", id)));
    }
    cr_assert_eq(consumer_count_hidden("out"), 0);
    scene_sql("copy.db", schema);
    consumer_put_back("copy.db");
    ASSERT_TEXT(scene_query("copy.db", "SELECT id FROM a JOIN b USING (id) ORDER BY 1"),
                "0\n1\n2\n3");
    assert_reached(receiver_points, "-E", "^receiver\\.", "tests");
}
