/* A timeline's history file. Another descendant leaves an ancestor's fork where it is, unless it
 * forks below that. */
#include "sources/postgres/timeline_history.h"
#include "tests/fuzz/fuzz.h"

#include "base/mem.h"

#include <string.h>

static void check_descendant(struct buf *text, int64_t timeline, lsn_t fork_lsn)
{
    struct error err = {0};
    lsn_t again = LSN_NONE;
    buf_add_format(text, "\n%" PRId64 "\t1/0\tlater\n", INT64_MAX);
    REQUIRE(!fuzz_accepted(timeline_history_find(buf_text(text), timeline, &again, &err), &err) ||
            again == lsn_min(fork_lsn, INT64_C(1) << 32));
}

void fuzz_one(struct wire input)
{
    struct buf text = {0};
    struct error err = {0};
    lsn_t fork_lsn = LSN_NONE;
    const int64_t timeline = 2;
    buf_add(&text, input.at, input.left > 0 ? strnlen(input.at, input.left) : 0);
    if (fuzz_accepted(timeline_history_find(buf_text(&text), timeline, &fork_lsn, &err), &err)) {
        REQUIRE(fork_lsn >= LSN_NONE);
        check_descendant(&text, timeline, fork_lsn);
    }
    buf_free(&text);
}

void fuzz_make_seeds(void)
{
    static const char *const seeds[] = {
        "1\t0/3000158\tno recovery target specified\n",
        "# by hand\n1\t0/3000158\tbefore 2026-01-01\n\n2\t16/B374D848\tat \"x\"\n\n5 17/0\r\n",
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        fuzz_seed(seeds[i], strlen(seeds[i]));
    }
}
