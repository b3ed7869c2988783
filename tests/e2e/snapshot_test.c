/* snapshot on a SQLite target, judged by the copy that the command is given. */
#include "tests/support/bank.h"
#include "tests/support/report.h"

#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define KEEP "cp \"$LOCKSTEP_SNAPSHOT\" $0 && echo $LOCKSTEP_LSN"
#define LINGER "echo ready; exec sleep 600"

static const struct bank_stream *stream;
static struct process *appliers[BANK_QUEUE_COUNT];

static void enter(void)
{
    stream = bank_enter(5, 400, NULL);
    cr_assert_eq(mkdir("tmp", 0700), 0);
    setenv("TMPDIR", "tmp", 1);
}

TestSuite(snapshot, .init = enter, .fini = scene_leave);

static bool no_copy_is_left(void)
{
    glob_t found;
    int result = glob("tmp/*", 0, NULL, &found);
    globfree(&found);
    return result == GLOB_NOMATCH;
}

static struct process *start_keeping(const char *file)
{
    return LOCKSTEP_START("snapshot", "bank", "--", "sh", "-c", KEEP, file);
}

/* Returns the LSN, having checked that the copy is the source as it was there. */
static lsn_t check_kept(struct process *process, const char *file)
{
    struct outcome outcome = process_expect(process_wait(process), 0, __FILE__, __LINE__);
    lsn_t lsn = strtoll(outcome.out, NULL, 10);
    struct bank_sums sums = bank_expected(stream, lsn);
    ASSERT_TEXT(scene_query(file, "SELECT (SELECT sum(balance) FROM accounts),"
                                  " (SELECT sum(balance) FROM tellers), count(*) FROM history"),
                scene_format("%" PRId64 "|%" PRId64 "|%" PRId64, sums.accounts, sums.tellers,
                             sums.history_rows));
    return lsn;
}

static lsn_t take(void)
{
    return check_kept(start_keeping("kept.db"), "kept.db");
}

static void apply_through(size_t last)
{
    bank_put(stream, "bank", 1, last);
    bank_apply_all();
}

static void assert_it_goes_on(size_t last)
{
    bank_put(stream, "bank", 1, last);
    LOCKSTEP_OK("wait", "bank", "--timeout", "50");
    bank_assert_at(stream, bank_lsn(last));
}

/* Queue accounts gets to transaction 20, and the others stay at 10. */
static void run_ahead(void)
{
    apply_through(10);
    LOCKSTEP_OK("modify", "accounts", "mcgsyncoff");
    bank_put(stream, "accounts", 11, 20);
    LOCKSTEP_OK("apply", "accounts", "--once");
}

Test(snapshot, needs_no_appliers_on_a_level_target_and_passes_on_the_status)
{
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "snapshot", "bank", "--", "true").err, "nothing has been");
    apply_through(10);
    cr_assert_eq(take(), 100);
    ASSERT_TEXT(scene_query("kept.db", "PRAGMA journal_mode"), "delete");
    LOCKSTEP_EXITS(42, "snapshot", "bank", "--", "sh", "-c", "exit 42");
    LOCKSTEP_EXITS(128 + SIGKILL, "snapshot", "bank", "--", "sh", "-c", "kill -9 $$");
    LOCKSTEP_EXITS(128 + SIGPIPE, "snapshot", "bank", "--", "sh", "-c", "kill -PIPE $$");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(127, "snapshot", "bank", "--", "no such").err, "cannot run");
    ASSERT_TEXT(LOCKSTEP_OK("snapshot", "bank", "--", "printf", "%s|", "$HOME; x", "--help").out,
                "$HOME; x|--help|");
    const char *open = LOCKSTEP_OK("snapshot", "bank", "--", "ls", "-l", "/proc/self/fd/").out;
    cr_assert(!strstr(open, "lockstep.db") && !strstr(open, BANK_TARGET), "%s", open);
    LOCKSTEP_EXITS(2, "snapshot", "bank");
    LOCKSTEP_EXITS(2, "snapshot", "accounts", "--", "true");
    cr_assert(no_copy_is_left());
    setenv("TMPDIR", "absent", 1);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "snapshot", "bank", "--", "true").err, "TMPDIR");
}

Test(snapshot, several_at_once_are_each_exact_while_the_group_runs)
{
    apply_through(1);
    bank_start_appliers(appliers);
    struct process *put = LOCKSTEP_START("put", "bank");
    for (size_t round = 0; round < 5; round++) {
        struct process *takers[3];
        for (size_t i = 0; i < 3; i++) {
            size_t first = 2 + (round * 3 + i) * 20;
            process_send(put, bank_lines(stream, first, first + 19));
            takers[i] = start_keeping(scene_format("%zu.db", i));
        }
        for (size_t i = 0; i < 3; i++) {
            check_kept(takers[i], scene_format("%zu.db", i));
        }
    }
    process_wait(put);
    assert_it_goes_on(400);
}

Test(snapshot, refuses_a_point_that_cannot_be_reached)
{
    run_ahead();
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "snapshot", "bank", "--", "touch", "ran").err,
                    "has applied through LSN 100 of 200: it has no applier");
    bank_start_appliers(appliers);
    AWAIT(report_status_is("queues.1.running", "true") &&
          report_status_is("queues.2.running", "true"));
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "snapshot", "bank", "--", "touch", "ran").err,
                    "received only through LSN 100, and nothing is feeding it");
    LOCKSTEP_OK("modify", "history", "pause");
    bank_put(stream, "bank", 11, 20);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "snapshot", "bank", "--", "touch", "ran").err, "is paused");
    scene_sql(BANK_TARGET, "ALTER TABLE history RENAME TO away");
    LOCKSTEP_OK("modify", "history", "resume");
    bank_await("history", "stopped = 1");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "snapshot", "bank", "--", "touch", "ran").err, "is stopped");
    cr_assert_neq(access("ran", F_OK), 0);
    scene_sql(BANK_TARGET, "ALTER TABLE away RENAME TO history");
    LOCKSTEP_OK("modify", "history", "resume");
    cr_assert_eq(take(), 200);
}

Test(snapshot, waits_for_a_feed_until_the_timeout)
{
    run_ahead();
    bank_start_appliers(appliers);
    struct process *put = LOCKSTEP_START("put", "bank");
    process_send(put, bank_lines(stream, 1, 11));
    bank_await("history", "applied_lsn = 110");
    bank_await("tellers", "applied_lsn = 110");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(5, "snapshot", "bank", "--timeout", "1", "--", "true").err,
                    "received only through LSN 110");

    int64_t generation = scene_query_int("lockstep.db", "SELECT generation FROM mcgparms");
    struct process *patient = start_keeping("kept.db");
    AWAIT(scene_query_int("lockstep.db", "SELECT generation FROM mcgparms") == generation + 2);
    process_send(put, bank_lines(stream, 12, 30));
    cr_assert_eq(check_kept(patient, "kept.db"), 200);
    process_wait(put);
    assert_it_goes_on(40);
}

Test(snapshot, a_killed_holder_lets_the_group_pass_its_point)
{
    run_ahead();
    bank_start_appliers(appliers);
    struct process *put = LOCKSTEP_START("put", "bank");
    process_send(put, bank_lines(stream, 1, 11));
    bank_await("history", "applied_lsn = 110");
    bank_await("tellers", "applied_lsn = 110");
    struct process *doomed = start_keeping("kept.db");
    AWAIT(scene_query_int("lockstep.db", "SELECT hold_kind = 'at' FROM mcgparms"));
    process_kill(doomed, SIGKILL);
    process_wait(put);
    assert_it_goes_on(40);
}

Test(snapshot, apply_goes_on_under_the_command_and_any_end_removes_the_copy)
{
    apply_through(10);
    bank_start_appliers(appliers);
    static const int signals[] = {SIGTERM, SIGHUP, SIGUSR1, SIGKILL};
    for (size_t i = 0; i < 4; i++) {
        struct process *taker = LOCKSTEP_START("snapshot", "bank", "--", "sh", "-c", LINGER);
        AWAIT(strchr(process_out(taker), '\n') != NULL);
        assert_it_goes_on(20 + 10 * i);
        cr_assert(!no_copy_is_left());
        cr_assert_eq(process_kill(taker, signals[i]).code, 128 + signals[i]);
        cr_assert(signals[i] == SIGKILL || no_copy_is_left());
        AWAIT(no_copy_is_left());
    }
    struct process *taker =
        LOCKSTEP_START("snapshot", "bank", "--", "sh", "-c",
                       "trap ': >told; exit' TERM; echo ready; while :; do sleep 0.02; done");
    AWAIT(strchr(process_out(taker), '\n') != NULL);
    cr_assert_eq(kill(process_pid(taker), SIGKILL), 0);
    AWAIT(access("told", F_OK) == 0 && no_copy_is_left());
    assert_it_goes_on(80);
}

Test(snapshot, warns_of_divergence_and_works_after_a_failover)
{
    apply_through(10);
    bank_put(stream, "accounts", 11, 20);
    LOCKSTEP_OK("failover", "bank");
    cr_assert_eq(take(), 100);
    LOCKSTEP_OK("modify", "bank", "reopen");
    ASSERT_CONTAINS(LOCKSTEP_OK("snapshot", "bank", "--", "true").err, "has diverged");
}
