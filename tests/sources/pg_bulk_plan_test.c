#include "sources/postgres/bulk_plan.h"

#include <criterion/criterion.h>

#define MB (INT64_C(1) << 20)
#define THRESHOLD (16 * MB)

enum {
    BYTES_PER_MESSAGE = 100,
};

struct tally {
    int64_t read_bytes;
    int64_t largest_bytes;
    lsn_t fed_lsn;
};

/* A server whose restart position follows a chunk behind, or never moves. */
static struct tally catch_up(int64_t backlog_bytes, bool restart_moves)
{
    struct bulk_plan plan = {0};
    struct bulk_position at = {.restart_lsn = 1, .fed_lsn = 1, .end_lsn = backlog_bytes};
    struct tally tally = {0};
    while (bulk_plan_next(&plan, &at, THRESHOLD)) {
        lsn_t from = at.fed_lsn;
        at.fed_lsn =
            lsn_min(plan.limits.lsn, from + (int64_t)plan.limits.messages * BYTES_PER_MESSAGE);
        tally.read_bytes += at.fed_lsn - at.restart_lsn;
        tally.largest_bytes = lsn_max(tally.largest_bytes, at.fed_lsn - from);
        at.restart_lsn = restart_moves ? from : at.restart_lsn;
        bulk_plan_note(&plan, (at.fed_lsn - from) / BYTES_PER_MESSAGE, at.fed_lsn);
    }
    tally.fed_lsn = at.fed_lsn;
    return tally;
}

Test(pg_bulk_plan, work_is_linear_and_chunks_are_bounded)
{
    for (int64_t backlog = 20 * MB; backlog < 1000000 * MB; backlog *= 3) {
        struct tally moving = catch_up(backlog, true);
        cr_assert_leq(moving.read_bytes, 2 * backlog);
        cr_assert_leq(moving.largest_bytes, BULK_MAX_CHUNK_BYTES);
        cr_assert_leq(backlog - moving.fed_lsn, 16 * MB);

        struct tally pinned = catch_up(backlog, false);
        cr_assert_leq(pinned.read_bytes, 4 * backlog);
        cr_assert_leq(pinned.fed_lsn, BULK_MAX_REREAD_BYTES + BULK_MAX_CHUNK_BYTES);
    }
}

Test(pg_bulk_plan, it_leaves_nearer_the_end_than_it_enters)
{
    struct bulk_plan plan = {0};
    struct bulk_position at = {.restart_lsn = MB, .fed_lsn = MB, .end_lsn = 17 * MB};
    cr_assert_not(bulk_plan_next(&plan, &at, THRESHOLD));
    at.end_lsn++;
    cr_assert_not(bulk_plan_next(&plan, &at, 0));
    cr_assert(bulk_plan_next(&plan, &at, THRESHOLD));
    at.fed_lsn = 10 * MB;
    bulk_plan_note(&plan, plan.limits.messages, at.fed_lsn);
    cr_assert(bulk_plan_next(&plan, &at, THRESHOLD));
    at.fed_lsn = 14 * MB;
    bulk_plan_note(&plan, plan.limits.messages, at.fed_lsn);
    cr_assert_not(bulk_plan_next(&plan, &at, THRESHOLD));
    at.end_lsn = 24 * MB;
    cr_assert_not(bulk_plan_next(&plan, &at, THRESHOLD));
}

Test(pg_bulk_plan, a_log_of_other_tables_is_streamed)
{
    struct bulk_plan plan = {0};
    struct bulk_position at = {.restart_lsn = MB, .fed_lsn = MB, .end_lsn = 900 * MB};
    cr_assert(bulk_plan_next(&plan, &at, THRESHOLD));
    at.fed_lsn = 200 * MB;
    bulk_plan_note(&plan, 30, at.fed_lsn);
    cr_assert_not(bulk_plan_next(&plan, &at, THRESHOLD));
}
