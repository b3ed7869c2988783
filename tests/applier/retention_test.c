#include "applier/schedule/retention.h"
#include "base/clock.h"

#include <criterion/criterion.h>

static struct retention retention;

/* The target's log stands at ten times what is applied. */
static lsn_t prunable(int64_t second, lsn_t applied_lsn, lsn_t connected_lsn, lsn_t absent_lsn)
{
    const struct target_standbys standbys = {applied_lsn * 10, connected_lsn, absent_lsn};
    retention_note(&retention, applied_lsn, &standbys, second * US_PER_SECOND);
    return retention_limit(applied_lsn, retention.keep_from_lsn);
}

Test(retention, frames_stay_until_the_standbys_have_passed_their_commit)
{
    cr_assert_eq(prunable(0, 5, LSN_MAX, LSN_MAX), 5);
    cr_assert_eq(prunable(1, 10, 90, LSN_MAX), 0);
    cr_assert_eq(prunable(2, 20, 99, LSN_MAX), 0);
    cr_assert_eq(prunable(3, 30, 100, LSN_MAX), 10);
    cr_assert_eq(prunable(4, 40, 400, 299), 10);
    cr_assert_eq(prunable(5, 50, 400, 300), 30);
    cr_assert_eq(prunable(6, 60, LSN_MAX, LSN_MAX), 60);
}

Test(retention, a_standby_that_gets_nowhere_does_not_fill_the_queues)
{
    cr_assert_eq(prunable(0, 10, LSN_MAX, 1), 0);
    cr_assert_eq(prunable(59, 20, LSN_MAX, 1), 0);
    cr_assert_eq(prunable(60, 30, LSN_MAX, 1), 10);
    cr_assert_eq(prunable(659, 40, 1, LSN_MAX), 10);
    cr_assert_eq(prunable(660, 50, 1, LSN_MAX), 30);
}
