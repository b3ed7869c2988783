/* Bad and merely untidy input to `put`, judged by its exit code and by what the queue then holds.
 */
#include "base/mem.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <unistd.h>

#define CHANGE(table) "{\"op\":\"insert\",\"table\":\"" table "\",\"row\":{\"id\":1}}"
#define LINE(lsn, changes)                                                                         \
    "{\"lsn\":" #lsn ",\"time\":\"2026-03-01T10:00:00.000000Z\",\"changes\":[" changes "]}\n"
#define GOOD(lsn) LINE(lsn, CHANGE("t"))

static void set_up(void)
{
    scene_enter();
    scene_sql("target.db", "CREATE TABLE t(id INTEGER)");
    LOCKSTEP_OK("group", "create", "g", "--target", "target.db");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "t");
}

TestSuite(input, .init = set_up, .fini = scene_leave);

static struct outcome put(int code, const char *input)
{
    scene_write("input.jsonl", input);
    return LOCKSTEP_EXITS(code, "put", "g", "input.jsonl");
}

static const char *enqueued(void)
{
    return LOCKSTEP_OK("browse", "q").out;
}

Test(input, a_bad_line_keeps_what_came_before_and_a_rerun_goes_on)
{
    static const char *const cases[][2] = {
        {"{\"lsn\":20,\"changes\":[" CHANGE("t") ",\n" GOOD(30), "not valid JSON"},
        {LINE(20, CHANGE("t") "," CHANGE("stranger")) GOOD(30), "stranger"},
        {GOOD(5) GOOD(30), "LSN 5"},
        {"{\"lsn\":20,\"chnages\":[" CHANGE("t") "]}\n", "chnages"},
        {"{\"more\":true,\"changes\":[" CHANGE("t") "]}\n", "ends inside"},
        {LINE(20, CHANGE("\xc0\xaf")), "UTF-8"},
        {"{\"action\":\"B\"}\n", "wal2json"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome outcome = put(2, scene_format(GOOD(10) "%s", cases[i][0]));
        ASSERT_CONTAINS(outcome.err, "line 2");
        ASSERT_CONTAINS(outcome.err, cases[i][1]);
        ASSERT_TEXT(enqueued(), GOOD(10));
    }
    put(0, GOOD(10) GOOD(20));
    ASSERT_TEXT(enqueued(), GOOD(10) GOOD(20));
}

Test(input, untidy_input_is_ordinary)
{
    put(0, "\xef\xbb\xbf{\"lsn\":\"0/A\",\"time\":\"2026-03-01 11:00+01\",\"changes\":["
           "{\"op\":\"INSERT\",\"table\":\"public.t\",\"row\":{\"id\":1}}]}\r\n\r\n"
           "{\"changes\":[" CHANGE("t") "],\"time\":\"20260301T100000Z\",\"lsn\":20}");
    ASSERT_TEXT(enqueued(), GOOD(10) GOOD(20));
}

Test(input, a_file_that_is_not_a_stream_is_refused)
{
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "put", "g", "target.db").err, "line 1");
    ASSERT_CONTAINS(put(2, "\xff\xfe{").err, "UTF-16");
    ASSERT_TEXT(enqueued(), "");
}

Test(input, an_endless_line_is_refused_at_the_limit)
{
    scene_write("input.jsonl", GOOD(10));
    cr_assert_eq(truncate("input.jsonl", (off_t)1 << 32), 0);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "put", "g", "input.jsonl").err, "limit of 64 MiB");
    ASSERT_TEXT(enqueued(), GOOD(10));
}

Test(input, what_browse_prints_reads_back_the_same)
{
    scene_sql("from.db", scene_read(scene_data("awkward.sqlite.sql")));
    scene_sql("to.db", scene_read(scene_data("awkward.sqlite.sql")));
    LOCKSTEP_OK("group", "create", "from", "--target", "from.db");
    LOCKSTEP_OK("queue", "add", "original", "--group", "from", "--tables", "*");
    LOCKSTEP_OK("put", "from", scene_data("awkward.v2.jsonl"));
    const char *printed = LOCKSTEP_OK("browse", "original").out;
    ASSERT_CONTAINS(printed, "123456789012345678901234567890");

    scene_write("printed.jsonl", printed);
    LOCKSTEP_OK("group", "create", "to", "--target", "to.db");
    LOCKSTEP_OK("queue", "add", "copy", "--group", "to", "--tables", "*");
    LOCKSTEP_OK("put", "to", "printed.jsonl");
    ASSERT_TEXT(LOCKSTEP_OK("browse", "copy").out, printed);
}
