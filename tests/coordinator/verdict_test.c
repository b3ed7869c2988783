#include "coordinator/rules/verdict.h"

#include "tests/support/scene.h"

#include <stdlib.h>

static struct queue_state queues[3];
static struct verdict_queue facts[3];
static struct group_state view;

/* Three queues, complete through 120, 100 and 110, that have applied through 90. */
static void arrange(void)
{
    static const char *const names[] = {"a", "b", "c"};
    static const lsn_t readable[] = {120, 100, 110};
    for (size_t i = 0; i < 3; i++) {
        queues[i] = (struct queue_state){.name = names[i]};
        facts[i] = (struct verdict_queue){
            .readable_lsn = readable[i],
            .deleted_lsn = 80,
            .progress = {.watermark = 90, .highest_lsn = 85},
        };
    }
    view = (struct group_state){
        .name = "g", .queues = queues, .queue_count = 3, .applyupto_lsn = LSN_MAX};
}

TestSuite(verdict, .init = arrange);

/* With no `reason`, the verdict must be consistent. */
static void expect(lsn_t lsn, const char *reason)
{
    struct verdict verdict = verdict_decide(&view, facts);
    cr_assert_eq(verdict.lsn, lsn, "the point is %" PRI_LSN, verdict.lsn);
    cr_assert_eq(verdict.consistent, reason == NULL, "reason: %s", verdict.reason);
    ASSERT_CONTAINS(verdict.reason, reason != NULL ? reason : "");
}

Test(verdict, the_point_is_the_lowest_of_the_queues_and_applyupto)
{
    expect(100, NULL);
    view.applyupto_lsn = 105;
    expect(100, NULL);
    view.applyupto_lsn = 95;
    expect(95, NULL);
}

Test(verdict, a_difference_is_named_and_leaves_the_point_where_it_is)
{
    facts[1].difference = "the target lacks view totals";
    expect(100, "the target lacks view totals");
}

Test(verdict, a_load_must_have_ended_and_its_copies_be_reached)
{
    view.load_due = true;
    expect(100, "a load is due");
    view.load_due = false;
    queues[2].loading = true;
    expect(100, "a load is due");
    queues[2].loading = false;
    struct table_copy copy = {(char[]){"orders"}, 101};
    facts[0].latest_copy = &copy;
    expect(100, "table orders was copied at LSN 101");
    copy.lsn = 100;
    expect(100, NULL);
}

Test(verdict, mcgsync_has_no_say)
{
    queues[0].max_cmt_lsn = 5;
    queues[1].max_cmt_lsn = 500;
    queues[2].applied_lsn = 500;
    expect(100, NULL);
}

Test(verdict, rows_above_the_point_tear_it_but_heartbeats_do_not)
{
    facts[0].progress.watermark = 120;
    facts[0].progress.highest_lsn = 100;
    expect(100, NULL);
    facts[0].progress.highest_lsn = 101;
    expect(100, "queue a has applied LSN 101, but queue b is complete only through LSN 100");
}

Test(verdict, what_is_in_flight_counts)
{
    facts[0].dispatched_lsn = 100;
    expect(100, NULL);
    facts[0].dispatched_lsn = 101;
    expect(100, "queue a is applying LSN 101");
}

Test(verdict, a_lost_queue_counts_for_what_it_applied)
{
    facts[2].readable_lsn = LSN_NONE;
    facts[2].deleted_lsn = LSN_NONE;
    expect(90, NULL);
    facts[0].progress.highest_lsn = 95;
    expect(90, "queue c is complete only through LSN 90");
}

Test(verdict, a_new_queue_counts_from_where_it_joined)
{
    queues[2].start_lsn = 90;
    facts[2] = (struct verdict_queue){.deleted_lsn = 90};
    expect(90, NULL);
}

Test(verdict, a_target_behind_the_deleted_messages_was_restored)
{
    facts[2].deleted_lsn = 90;
    expect(100, NULL);
    facts[2].deleted_lsn = 91;
    expect(90, "restored from a backup");
}

Test(verdict, divergence_anywhere_counts)
{
    char why[] = "a conflict was ignored";
    facts[2].progress.diverged = why;
    expect(100, "queue c has diverged: a conflict was ignored");
    view.diverged = "it was reopened";
    expect(100, "group g has diverged: it was reopened");
}

Test(verdict, only_a_skip_that_the_drain_would_meet_counts)
{
    static const lsn_t harmless[] = {90, 101};
    static const lsn_t pending[] = {100};
    queues[0].skips = harmless;
    queues[0].skip_count = 2;
    expect(100, NULL);
    queues[0].skips = pending;
    queues[0].skip_count = 1;
    expect(100, "skip the transaction at LSN 100");
}

Test(verdict, a_queue_left_out_does_not_limit_the_point)
{
    facts[1].left_out = true;
    expect(110, "queue b was left out");
    cr_assert_not(verdict_is_drained(&queues[1], &facts[1], 110));
    facts[1].progress.watermark = 100;
    cr_assert(verdict_is_drained(&queues[1], &facts[1], 110));
}

Test(verdict, a_stored_point_stays)
{
    view.phase = GROUP_FAILED_OVER;
    view.failover_lsn = 95;
    expect(95, NULL);
    facts[1].readable_lsn = LSN_NONE;
    expect(95, "queue b is complete only through LSN 90, short of LSN 95");
}

Test(verdict, a_copy_that_the_target_has_lost_counts)
{
    facts[1].lost_copy = "orders";
    expect(100, "the target lacks the copy of table orders");
}

Test(verdict, a_target_stands_at_an_lsn_that_all_have_applied_and_none_has_passed)
{
    cr_assert(verdict_at(&view, facts, 85).consistent && verdict_at(&view, facts, 90).consistent);
    ASSERT_CONTAINS(verdict_at(&view, facts, 84).reason, "queue a has applied LSN 85, above");
    facts[1].progress.watermark = 89;
    ASSERT_CONTAINS(verdict_at(&view, facts, 90).reason,
                    "queue b has applied through LSN 89 of 90");
    facts[1].left_out = true;
    cr_assert(verdict_at(&view, facts, 90).consistent);
    static char table[] = "orders";
    static const struct table_copy copy = {table, 91};
    facts[2].latest_copy = &copy;
    ASSERT_CONTAINS(verdict_at(&view, facts, 90).reason, "orders was copied at LSN 91");
}

Test(verdict, a_forced_failover_keeps_its_reason)
{
    struct verdict verdict = {.consistent = true};
    cr_assert_null(verdict_reason(&verdict, NULL));
    ASSERT_TEXT(verdict_reason(&verdict, "forced"), "forced");
    verdict = (struct verdict){.reason = "torn"};
    ASSERT_TEXT(verdict_reason(&verdict, NULL), "torn");
    ASSERT_TEXT(verdict_reason(&verdict, "forced"), "forced");
}

static bool removal_diverges(lsn_t own, lsn_t others)
{
    char *reason =
        verdict_on_removal(&view, &queues[0], &facts[0].progress, (lsn_t[]){own, others, others});
    bool diverges = reason != NULL;
    free(reason);
    return diverges;
}

Test(verdict, a_removed_queue_must_leave_its_tables_where_its_siblings_end)
{
    cr_assert_not(removal_diverges(90, 91), "it has no tables");
    static struct route route = {.queue = 0};
    view.routes = (struct routes){.items = &route, .count = 1};
    cr_assert(!removal_diverges(90, 90) && !removal_diverges(90, 85));
    cr_assert(removal_diverges(90, 91) && removal_diverges(90, 84));
    view.phase = GROUP_FAILED_OVER;
    view.failover_lsn = 88;
    cr_assert_not(removal_diverges(90, 120));
    static char why[] = "a conflict was ignored";
    facts[0].progress.diverged = why;
    cr_assert(removal_diverges(90, 120));
}
