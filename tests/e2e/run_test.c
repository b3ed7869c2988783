#include "tests/support/bank.h"
#include "tests/support/process.h"
#include "tests/support/report.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct bank_stream *stream;

static void arrange(void)
{
    stream = bank_enter(1, 40, NULL);
}

TestSuite(run, .init = arrange, .fini = scene_leave);

static bool all_running(const char *expected)
{
    return report_status_is("queues.0.running", expected) &&
           report_status_is("queues.1.running", expected) &&
           report_status_is("queues.2.running", expected);
}

/* The first applier that `run` says it started for the queue. */
static pid_t first_applier(struct process *run, const char *queue)
{
    const char *words = scene_format("started apply %s as process ", queue);
    AWAIT(strstr(process_err(run), words) != NULL);
    return (pid_t)strtol(strstr(process_err(run), words) + strlen(words), NULL, 10);
}

static void await_applied(size_t count)
{
    AWAIT(bank_sums().history_rows == (int64_t)count && bank_is_balanced(bank_sums()));
    bank_assert_at(stream, bank_lsn(count));
}

Test(run, applies_restarts_and_stops_cleanly)
{
    struct process *run = LOCKSTEP_START("run", "bank");
    bank_put(stream, "bank", 1, 20);
    await_applied(20);
    LOCKSTEP_EXITS(4, "run", "bank");
    cr_assert_eq(kill(first_applier(run, "history"), SIGKILL), 0);
    bank_put(stream, "bank", 21, 40);
    await_applied(40);
    struct outcome outcome = process_kill(run, SIGTERM);
    cr_assert_eq(outcome.code, 0);
    ASSERT_CONTAINS(outcome.err, "apply history was killed by signal 9");
    cr_assert(all_running("false"));
}

Test(run, its_appliers_die_with_it)
{
    struct process *run = LOCKSTEP_START("run", "bank");
    AWAIT(all_running("true"));
    cr_assert_eq(kill(process_pid(run), SIGKILL), 0);
    AWAIT(all_running("false"));
}

Test(run, a_spare_takes_over)
{
    struct process *run = LOCKSTEP_START("run", "bank");
    AWAIT(all_running("true"));
    struct process *spare = LOCKSTEP_START("run", "bank", "--spare");
    AWAIT(strstr(process_err(spare), "waiting to take over") != NULL);
    process_kill(run, SIGKILL);
    bank_put(stream, "bank", 1, 20);
    await_applied(20);
}

Test(run, waits_for_an_applier_that_is_not_its_own)
{
    struct process *other = LOCKSTEP_START("apply", "history");
    AWAIT(report_status_is("queues.1.running", "true"));
    struct process *run = LOCKSTEP_START("run", "bank");
    AWAIT(strstr(process_err(run), "history is served by another process") != NULL);
    process_kill(other, SIGTERM);
    bank_put(stream, "bank", 1, 20);
    await_applied(20);
}

Test(run, takes_on_a_queue_that_is_added)
{
    struct process *run = LOCKSTEP_START("run", "bank");
    AWAIT(all_running("true"));
    scene_sql(BANK_TARGET, "CREATE TABLE notes (id integer primary key)");
    LOCKSTEP_OK("queue", "add", "notes", "--group", "bank", "--tables", "notes");
    cr_assert_gt(first_applier(run, "notes"), 0);
    AWAIT(report_status_is("queues.2.running", "true"));
    bank_put(stream, "bank", 1, 20);
    await_applied(20);
    LOCKSTEP_EXITS(4, "group", "drop", "bank");
}

Test(run, passes_its_control_store_on_but_not_in_arguments)
{
    LOCKSTEP_OK("group", "create", "other", "--target", BANK_TARGET, "--control", "other.db");
    LOCKSTEP_OK("queue", "add", "all", "--group", "other", "--tables", "*", "--control",
                "other.db");
    struct process *run = LOCKSTEP_START("run", "other", "--control", "other.db");
    scene_write("in.jsonl", bank_lines(stream, 1, 20));
    LOCKSTEP_OK("put", "other", "in.jsonl", "--control", "other.db");
    await_applied(20);
    static const char expected[] = "lockstep\0apply\0all";
    char actual[sizeof expected + 1];
    FILE *file = fopen(scene_format("/proc/%d/cmdline", (int)first_applier(run, "all")), "r");
    cr_assert_not_null(file);
    size_t size = fread(actual, 1, sizeof actual, file);
    (void)fclose(file);
    cr_assert(size == sizeof expected && memcmp(actual, expected, size) == 0);
}

Test(run, an_applier_that_is_refused_is_reported_by_wait_and_left_alone)
{
    bank_put(stream, "bank", 1, 20);
    setenv("UNSET_TARGET", scene_path(BANK_TARGET), 1);
    LOCKSTEP_OK("modify", "bank", "target=env:UNSET_TARGET");
    unsetenv("UNSET_TARGET");
    struct process *run = LOCKSTEP_START("run", "bank");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "wait", "bank").err, "UNSET_TARGET");
    const char *refused = strstr(process_err(run), "apply history was refused");
    cr_assert(refused != NULL && strstr(refused, "started apply history") == NULL);
    setenv("UNSET_TARGET", scene_path(BANK_TARGET), 1);
    LOCKSTEP_OK("modify", "bank", scene_format("target=%s", BANK_TARGET));
    await_applied(20);
}
