#include "sources/postgres/timeline_history.h"
#include "tests/support/scene.h"

static lsn_t fork_of(const char *text, int64_t timeline)
{
    struct error err;
    lsn_t lsn = LSN_MAX;
    ASSERT_OK(timeline_history_find(text, timeline, &lsn, &err), err);
    return lsn;
}

Test(pg_timeline, an_ancestor_is_shared_up_to_where_it_was_left)
{
    const char *text = "# a note\n1\t0/10\tno recovery target specified\n\n 3\t1/20\tat \"x\"\n";
    cr_assert_eq(fork_of(text, 1), 0x10);
    cr_assert_eq(fork_of(text, 3), 0x100000020);
    cr_assert_eq(fork_of(text, 2), LSN_NONE);
    cr_assert_eq(fork_of("", 1), LSN_NONE);
    cr_assert_eq(fork_of("1\t0/30\ta\n2\t0/20\tan earlier recovery target", 1), 0x20);
}

Test(pg_timeline, a_malformed_line_is_named)
{
    static const char *const lines[] = {"x\t0/20", "2", "2\t32", "2\t0/zz", "1\t0/20"};
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        struct buf text = {0};
        struct error err;
        lsn_t lsn = LSN_NONE;
        buf_add_format(&text, "1\t0/10\n%s\n", lines[i]);
        cr_assert_not(timeline_history_find(buf_text(&text), 1, &lsn, &err), "%s", lines[i]);
        ASSERT_CONTAINS(err.message, "line 2");
        buf_free(&text);
    }
}
