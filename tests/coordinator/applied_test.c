#include "coordinator/rules/applied.h"

#include "tests/support/scene.h"

/* Applied through 50, and from 60 to 70, of which the last transaction is 65. */
static struct lsn_range range = {60, 70};
static const struct progress progress = {
    .watermark = 50, .ranges = &range, .range_count = 1, .highest_lsn = 65};

Test(applied, what_lies_below_the_start_counts)
{
    struct queue_state queue = {.start_lsn = 20, .applied_lsn = 40};
    cr_assert_eq(applied_through(&queue, &progress), 50);
    cr_assert_eq(applied_as_published(&queue), 40);
    cr_assert(applied_contains(&queue, &progress, 61) && !applied_contains(&queue, &progress, 55));
    cr_assert(applied_is_lost(&queue, &progress, 51) && !applied_is_lost(&queue, &progress, 50));
    queue.start_lsn = 55;
    cr_assert_eq(applied_through(&queue, &progress), 55);
    cr_assert_eq(applied_as_published(&queue), 55);
    cr_assert(applied_contains(&queue, &progress, 55) && !applied_is_lost(&queue, &progress, 55));
}

Test(applied, only_a_running_applier_has_work_in_flight)
{
    struct queue_state queue = {.dispatched_lsn = 50};
    cr_assert_eq(applied_in_flight(&queue, &progress, true), LSN_NONE);
    queue.dispatched_lsn = 70;
    cr_assert_eq(applied_in_flight(&queue, &progress, true), 70, "the gap is still to commit");
    cr_assert_eq(applied_in_flight(&queue, &progress, false), LSN_NONE);
    queue.stopped = true;
    cr_assert_eq(applied_in_flight(&queue, &progress, true), LSN_NONE);
}

Test(applied, heartbeats_are_passed_but_change_nothing)
{
    struct queue_state queue = {.dispatched_lsn = 70};
    cr_assert_eq(applied_highest_change(&queue, &progress, true), 65);
    cr_assert_eq(applied_highest_passed(&queue, &progress, false), 70);
    queue.applied_lsn = 75;
    cr_assert_eq(applied_highest_passed(&queue, &progress, false), 75);
}

Test(applied, an_unanswered_commit_may_appear_even_in_a_stopped_queue)
{
    const struct queue_state queue = {.dispatched_lsn = 80, .stopped = true};
    cr_assert_eq(applied_highest_change(&queue, &progress, true), 80);
    cr_assert_eq(applied_highest_passed(&queue, &progress, true), 80);
    cr_assert_eq(applied_highest_change(&queue, &progress, false), 65);
}
