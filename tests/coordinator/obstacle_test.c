#include "coordinator/rules/obstacle.h"

#include "tests/support/scene.h"

static struct queue_state queues[3];
static struct obstacle_facts facts[3];
static struct group_state view;
static struct obstacle found;

/* Three queues with all their processes, which have published 100 and applied through 50. */
static void arrange(void)
{
    static const char *const names[] = {"a", "b", "c"};
    for (size_t i = 0; i < 3; i++) {
        queues[i] = (struct queue_state){
            .name = names[i], .settings.sync = true, .max_cmt_lsn = 100, .applied_lsn = 50};
        facts[i] = (struct obstacle_facts){
            .applier_running = true, .producer_running = true, .received_lsn = 100};
    }
    view = (struct group_state){
        .name = "g", .queues = queues, .queue_count = 3, .applyupto_lsn = LSN_MAX};
}

TestSuite(obstacle, .init = arrange);

/* Of queue a. */
static void expect(lsn_t lsn, enum obstacle_cause cause, enum error_kind kind, const char *text,
                   const char *hint)
{
    found = obstacle_find(&view, facts, &queues[0], lsn);
    cr_assert(found.cause == cause && found.why.kind == kind, "found: %s", found.why.message);
    ASSERT_CONTAINS(found.why.message, text);
    ASSERT_CONTAINS(found.why.hint, hint);
}

Test(obstacle, each_cause_hides_the_lesser_ones)
{
    expect(100, OBSTACLE_APPLYING, ERROR_TIMEOUT, "still applying", "lockstep status g");
    view.hold = HOLD_FROZEN;
    view.hold_purpose = "verify";
    expect(100, OBSTACLE_HOLD, ERROR_TIMEOUT, "for verify", "lockstep status g");
    queues[0].applied_lsn = 100;
    expect(200, OBSTACLE_NOT_RECEIVED, ERROR_TIMEOUT, "only through LSN 100", "lockstep status g");
    queues[0].last_error = "locked";
    expect(200, OBSTACLE_RETRYING, ERROR_TIMEOUT, "retrying: locked", "lockstep status g");
    facts[0].producer_running = false;
    expect(200, OBSTACLE_NO_PRODUCER, ERROR_INCONSISTENT, "nothing is feeding", "its feed");
    facts[0].applier_running = false;
    expect(200, OBSTACLE_NO_APPLIER, ERROR_INCONSISTENT, "no applier", "lockstep run g");
    view.applyupto_lsn = 199;
    expect(200, OBSTACLE_APPLYUPTO, ERROR_INCONSISTENT, "=199", "modify g applyupto=none");
    queues[0].loading = true;
    expect(200, OBSTACLE_LOADING, ERROR_INCONSISTENT, "to be loaded", "lockstep load g");
    queues[0].paused = true;
    expect(200, OBSTACLE_PAUSED, ERROR_INCONSISTENT, "paused", "lockstep modify a resume");
    queues[0].stopped = true;
    expect(200, OBSTACLE_STOPPED, ERROR_INCONSISTENT, "stopped: locked", "modify a resume");
    view.mending = true;
    expect(200, OBSTACLE_LOADING, ERROR_INCONSISTENT, "a gap", "lockstep verify g --repair");
    view.phase = GROUP_CLOSING;
    expect(200, OBSTACLE_FAILOVER_UNFINISHED, ERROR_INCONSISTENT, "not chosen its LSN",
           "failover g");
    view.phase = GROUP_FAILED_OVER;
    view.failover_lsn = 150;
    expect(150, OBSTACLE_FAILOVER_UNFINISHED, ERROR_INCONSISTENT, "LSN 150", "failover g");
    expect(151, OBSTACLE_FAILED_OVER, ERROR_INCONSISTENT, "LSN 150", "stranded");
}

Test(obstacle, a_supervisor_starts_appliers_and_capture_but_no_other_feed)
{
    facts[0] = (struct obstacle_facts){.supervised = true, .received_lsn = 100};
    expect(200, OBSTACLE_RESTARTING, ERROR_TIMEOUT, "no applier", "the log of lockstep run g");
    facts[0].applier_running = true;
    expect(200, OBSTACLE_NO_PRODUCER, ERROR_INCONSISTENT, "nothing is feeding", "its feed");
    view.source = "sqlite:source.db";
    expect(200, OBSTACLE_APPLYING, ERROR_TIMEOUT, "still applying", "status");
}

Test(obstacle, the_sibling_that_has_received_least_is_blamed)
{
    queues[1].max_cmt_lsn = queues[2].max_cmt_lsn = facts[2].received_lsn = 50;
    expect(100, OBSTACLE_SIBLING, ERROR_TIMEOUT, "queue c; its producer is connected", "status");
    cr_assert(found.waiting_for == queues[2].name && !found.is_stalled);
    facts[2].producer_running = false;
    expect(100, OBSTACLE_SIBLING, ERROR_TIMEOUT, "queue c; it has no producer", "status");
    cr_assert(found.is_stalled);
    cr_assert_not(obstacle_find_gate(&view, facts, &queues[0], 50, &found));
}

Test(obstacle, limits_in_source_time_name_the_queue_that_they_wait_for)
{
    view.settings.mode = MODE_STEP;
    view.step_lsn = 50;
    expect(100, OBSTACLE_STEP, ERROR_TIMEOUT, "about to begin", "status");
    queues[1].applied_lsn = 40;
    facts[1].applier_running = false;
    expect(100, OBSTACLE_STEP, ERROR_TIMEOUT, "round that ends at LSN 50; it has no applier", "");
    cr_assert(found.waiting_for == queues[1].name && found.is_stalled);
    arrange();
    view.applyupto_time_us = 1;
    view.cleared_lsn = 50;
    expect(100, OBSTACLE_CLEARING, ERROR_TIMEOUT, "being checked against applyupto", "status");
    queues[2].settings.sync = false;
    queues[2].max_cmt_lsn = 50;
    expect(100, OBSTACLE_CLEARING, ERROR_TIMEOUT, "queue c, which may have", "status");
}

Test(obstacle, a_snapshot_minds_a_load_and_a_switchover_any_limit)
{
    view.source_identity = "source";
    cr_assert_not(obstacle_find_for_switchover(&view, &found));
    queues[1].paused = true;
    cr_assert(obstacle_find_for_switchover(&view, &found));
    ASSERT_TEXT(found.why.message, "queue b: it is paused");
    view.applyupto_time_us = 1;
    cr_assert(obstacle_find_for_switchover(&view, &found) && found.cause == OBSTACLE_APPLYUPTO);
    view.diverged = "it was reopened";
    cr_assert(obstacle_find_for_switchover(&view, &found) && found.cause == OBSTACLE_DIVERGED);
    cr_assert_not(obstacle_find_for_snapshot(&view, &found));
    view.load_due = true;
    cr_assert(obstacle_find_for_snapshot(&view, &found) && found.cause == OBSTACLE_LOADING);
}

Test(obstacle, a_failover_minds_a_stop_below_its_point_and_a_long_failure)
{
    const struct verdict_queue known = {.readable_lsn = 100, .progress.watermark = 50};
    struct queue_state queue = {.name = "a", .paused = true, .stopped = true, .stopped_lsn = 70};
    cr_assert_not(obstacle_find_for_failover(&queue, &known, &queue, 0, 69, &found));
    cr_assert(obstacle_find_for_failover(&queue, &known, NULL, 0, 70, &found));
    queue = (struct queue_state){
        .name = "a", .last_error = "locked", .pending_time_us = 1, .settings.stall_alert_ms = 1};
    cr_assert_not(obstacle_find_for_failover(&queue, &known, &queue, 1001, 70, &found));
    cr_assert_not(obstacle_find_for_failover(&queue, &known, NULL, 1002, 70, &found));
    cr_assert(obstacle_find_for_failover(&queue, &known, &queue, 1002, 70, &found));
    ASSERT_TEXT(found.why.message, "queue a keeps failing short of LSN 70: locked");
}

Test(obstacle, a_failover_minds_the_leaders_failure_to_apply_another_queue)
{
    const struct verdict_queue known = {.readable_lsn = 100, .progress.watermark = 50};
    struct queue_state pair[] = {
        {.name = "leader", .last_error = "locked", .settings.sync = true},
        {.name = "b", .pending_time_us = 1, .settings = {.sync = true, .stall_alert_ms = 1}},
    };
    struct group_state both = {.queues = pair, .queue_count = 2, .settings.mode = MODE_ATOMIC};
    const struct queue_state *retrying = obstacle_retrying(&both, &pair[1]);
    cr_assert(obstacle_find_for_failover(&pair[1], &known, retrying, 1002, 70, &found));
    ASSERT_TEXT(found.why.message, "queue b keeps failing short of LSN 70: locked");
    both.settings.mode = MODE_RECEIVED;
    cr_assert_null(obstacle_retrying(&both, &pair[1]));
}
