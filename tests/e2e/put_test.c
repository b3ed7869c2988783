#include "base/buf.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#define LONG_PARTS 1500 /* Of a kilobyte each: three frames, and more than queue_limit_mb=1. */

static void setup(void)
{
    scene_enter();
    scene_sql("target.db", "CREATE TABLE ta (id, note); CREATE TABLE tb (id, note);"
                           "CREATE TABLE tc (id, note)");
    LOCKSTEP_OK("group", "create", "g", "--target", "target.db");
    LOCKSTEP_OK("queue", "add", "a", "--group", "g", "--tables", "ta");
    LOCKSTEP_OK("queue", "add", "b", "--group", "g", "--tables", "tb");
}

TestSuite(put, .init = setup, .fini = scene_leave);

/* As browse prints it. */
static const char *line(int lsn, const char *table)
{
    return scene_format("{\"lsn\":%d,\"time\":\"2026-03-01T10:00:00.000000Z\",\"changes\":[{\"op\":"
                        "\"insert\",\"table\":\"%s\",\"row\":{\"id\":%d}}]}\n",
                        lsn, table, lsn);
}

/* A long transaction on table ta, still open. */
static const char *long_parts(void)
{
    struct buf text = {0};
    for (int i = 0; i < LONG_PARTS; i++) {
        buf_add_format(&text,
                       "{\"more\":true,\"changes\":[{\"op\":\"insert\",\"table\":\"ta\","
                       "\"row\":{\"id\":%d,\"note\":\"%01000d\"}}]}\n",
                       i, i);
    }
    const char *kept = scene_format("%s", buf_text(&text));
    buf_free(&text);
    return kept;
}

static struct outcome put(int code, const char *name, const char *text)
{
    scene_write("in.jsonl", text);
    return LOCKSTEP_EXITS(code, "put", name, "in.jsonl");
}

static const char *browse(const char *queue)
{
    return LOCKSTEP_OK("browse", queue).out;
}

static int64_t applied_rows(const char *table)
{
    LOCKSTEP_OK("apply", "a", "--once");
    LOCKSTEP_OK("apply", "b", "--once");
    LOCKSTEP_OK("apply", "a", "--once");
    return scene_query_int("target.db", scene_format("SELECT count(*) FROM %s", table));
}

static struct process *start_piped_put(void)
{
    struct process *producer = LOCKSTEP_START("put", "g");
    process_send(producer, line(1, "ta"));
    AWAIT(strcmp(browse("a"), line(1, "ta")) == 0);
    return producer;
}

Test(put, routes_by_table_and_skips_on_a_second_run)
{
    const char *input = scene_format("%s%s", line(1, "ta"), line(2, "tb"));
    ASSERT_CONTAINS(put(0, "g", input).out, "enqueued 2 transactions, skipped 0");
    ASSERT_CONTAINS(put(0, "g", input).out, "enqueued 0 transactions, skipped 2");
    ASSERT_TEXT(browse("a"), line(1, "ta"));
    ASSERT_TEXT(browse("b"), line(2, "tb"));
}

Test(put, keeps_the_whole_transactions_before_bad_input)
{
    const char *bad[] = {"{oops\n", line(6, "stray"), line(4, "ta"), long_parts()};
    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++) {
        ASSERT_CONTAINS(put(2, "g", scene_format("%s%s", line(5, "ta"), bad[i])).err, "in.jsonl");
        ASSERT_TEXT(browse("a"), line(5, "ta"));
    }
}

Test(put, refuses_to_hide_a_gap)
{
    put(0, "a", line(10, "ta"));
    ASSERT_CONTAINS(put(2, "g", line(20, "tb")).err, "end at different LSNs");
    ASSERT_TEXT(browse("b"), "");
    put(0, "g", scene_format("%s%s%s", line(5, "tb"), line(10, "ta"), line(20, "tb")));
    ASSERT_TEXT(browse("b"), scene_format("%s%s", line(5, "tb"), line(20, "tb")));
}

Test(put, a_second_producer_is_refused_and_a_signal_ends_the_first)
{
    struct process *producer = start_piped_put();
    put(4, "b", line(2, "tb"));
    process_send(producer, long_parts());
    cr_assert_eq(process_kill(producer, SIGTERM).code, 0);
    ASSERT_TEXT(browse("a"), line(1, "ta"));
    put(0, "b", line(2, "tb"));
}

Test(put, a_running_put_takes_up_a_new_queue)
{
    struct process *producer = start_piped_put();
    cr_assert_eq(applied_rows("ta"), 1);
    LOCKSTEP_OK("queue", "add", "c", "--group", "g", "--tables", "tc");
    process_send(producer, line(2, "tc"));
    cr_assert_eq(process_wait(producer).code, 0);
    ASSERT_TEXT(browse("c"), line(2, "tc"));
}

Test(put, a_full_queue_makes_it_wait_without_a_deadlock)
{
    LOCKSTEP_OK("modify", "g", "queue_limit_mb=1");
    scene_write("in.jsonl",
                scene_format("%s%s%s%s", long_parts(), line(1, "ta"), long_parts(), line(2, "ta")));
    struct process *producer = LOCKSTEP_START("put", "g", "in.jsonl");
    AWAIT(strstr(process_err(producer), "queue a is full") != NULL);
    LOCKSTEP_START("apply", "a");
    LOCKSTEP_START("apply", "b");
    cr_assert_eq(process_wait(producer).code, 0);
    LOCKSTEP_OK("wait", "g", "--timeout", "60");
    cr_assert_eq(scene_query_int("target.db", "SELECT count(*) FROM ta"), 2 * (LONG_PARTS + 1));
}

Test(put, a_rerun_completes_what_a_full_disk_stopped)
{
    scene_write("in.jsonl", scene_format("%s%s%s", line(1, "ta"), long_parts(), line(2, "ta")));
    struct rlimit normal;
    cr_assert_eq(getrlimit(RLIMIT_FSIZE, &normal), 0);
    cr_assert_neq(signal(SIGXFSZ, SIG_IGN), SIG_ERR);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, normal.rlim_max}), 0);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "put", "g", "in.jsonl").err, "queue a");
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &normal), 0);
    LOCKSTEP_OK("put", "g", "in.jsonl");
    cr_assert_eq(applied_rows("ta"), LONG_PARTS + 2);
}

Test(put, a_failed_over_group_takes_no_input)
{
    struct process *producer = start_piped_put();
    LOCKSTEP_OK("failover", "g");
    AWAIT(!process_running(producer));
    cr_assert_eq(process_wait(producer).code, 1);
    ASSERT_CONTAINS(put(1, "g", line(2, "ta")).err, "reopen");
}

Test(put, browse_prints_what_is_unapplied_in_a_form_that_can_be_put)
{
    put(0, "g", line(1, "ta"));
    cr_assert_eq(applied_rows("ta"), 1);
    put(2, "g", long_parts());
    put(0, "g", scene_format("%s%s%s", long_parts(), line(2, "ta"), line(3, "ta")));
    ASSERT_TEXT(LOCKSTEP_OK("browse", "a", "--after", "2").out, line(3, "ta"));
    LOCKSTEP_EXITS(2, "browse", "g");

    scene_sql("copy.db", "CREATE TABLE ta (id, note)");
    LOCKSTEP_OK("group", "create", "copy", "--target", "copy.db");
    LOCKSTEP_OK("queue", "add", "all", "--group", "copy", "--tables", "*");
    put(0, "copy", browse("a"));
    LOCKSTEP_OK("apply", "all", "--once");
    cr_assert_eq(scene_query_int("copy.db", "SELECT count(*) FROM ta"), LONG_PARTS + 2);
}

Test(put, browse_works_without_the_target)
{
    put(0, "g", line(1, "ta"));
    scene_write("target.db", "not a database, though long enough to be taken for one");
    struct outcome outcome = LOCKSTEP_OK("browse", "a");
    ASSERT_TEXT(outcome.out, line(1, "ta"));
    ASSERT_CONTAINS(outcome.err, "mcgsync");
}
