#include "coordinator/rules/gate.h"
#include "tests/support/scene.h"

TestSuite(gate, .init = scene_enter, .fini = scene_leave);

enum {
    QUEUES = 4,
    LSNS = 8,
    ROUNDS = 20000
};

static struct group_state random_group(struct queue_state *queues)
{
    static const char *const names[QUEUES] = {"a", "b", "c", "d"};
    for (size_t i = 0; i < QUEUES; i++) {
        queues[i] = (struct queue_state){.name = names[i]};
        queues[i].settings.sync = scene_random(4) > 0;
        queues[i].paused = scene_random(8) == 0;
        queues[i].stopped = scene_random(8) == 0;
        queues[i].max_cmt_lsn = (lsn_t)scene_random(LSNS);
    }
    struct group_state view = {.queues = queues, .queue_count = 1 + scene_random(QUEUES)};
    view.phase = scene_random(3) > 0 ? GROUP_OPEN : (enum group_phase)scene_random(3);
    view.failover_lsn = (lsn_t)scene_random(LSNS);
    view.applyupto_lsn = scene_random(3) > 0 ? LSN_MAX : (lsn_t)scene_random(LSNS);
    view.hold = (enum hold_kind)scene_random(4);
    view.hold_lsn = (lsn_t)scene_random(LSNS);
    return view;
}

/* The rule, stated for one transaction at a time. */
static bool may_apply(const struct group_state *view, const struct queue_state *queue, lsn_t lsn)
{
    if (lsn > queue->max_cmt_lsn) {
        return false;
    }
    if (view->phase != GROUP_OPEN) {
        return view->phase == GROUP_FAILED_OVER && lsn <= view->failover_lsn;
    }
    for (size_t i = 0; queue->settings.sync && i < view->queue_count; i++) {
        if (view->queues[i].settings.sync && view->queues[i].max_cmt_lsn < lsn) {
            return false;
        }
    }
    return !queue->paused && view->hold != HOLD_FROZEN && lsn <= view->applyupto_lsn &&
           (view->hold != HOLD_AT || lsn <= view->hold_lsn);
}

static bool cause_is_true(const struct group_state *view, const struct queue_state *queue,
                          struct gate_limit limit)
{
    if (view->phase != GROUP_OPEN || queue->paused) {
        return limit.cause == (view->phase != GROUP_OPEN ? GATE_FAILOVER : GATE_PAUSED);
    }
    if (view->hold == HOLD_FROZEN || limit.lsn == queue->max_cmt_lsn) {
        return limit.cause == (view->hold == HOLD_FROZEN ? GATE_HOLD : GATE_OPEN);
    }
    if (limit.cause == GATE_SIBLING) {
        const struct queue_state *blamed = group_state_queue(view, limit.waiting_for);
        return blamed && blamed != queue && blamed->settings.sync &&
               blamed->max_cmt_lsn == limit.lsn && limit.lsn < view->applyupto_lsn;
    }
    return limit.cause == GATE_HOLD
               ? view->hold == HOLD_AT && view->hold_lsn == limit.lsn
               : limit.cause == GATE_APPLYUPTO && view->applyupto_lsn == limit.lsn;
}

Test(gate, lets_through_exactly_what_the_rule_allows_and_names_the_cause)
{
    scene_seed(1);
    for (int round = 0; round < ROUNDS; round++) {
        struct queue_state queues[QUEUES];
        struct group_state view = random_group(queues);
        const struct queue_state *queue = &queues[scene_random(view.queue_count)];
        struct gate_limit limit = gate_limit_for(&view, queue);
        cr_assert(limit.lsn == LSN_NONE || may_apply(&view, queue, limit.lsn), "round %d", round);
        cr_assert(!may_apply(&view, queue, limit.lsn + 1), "round %d", round);
        cr_assert(cause_is_true(&view, queue, limit), "round %d", round);
        cr_assert((limit.waiting_for != NULL) == (limit.cause == GATE_SIBLING), "round %d", round);
    }
}

Test(gate, a_queue_switched_off_leaves_the_minimum)
{
    struct queue_state queues[] = {
        {.name = "a", .max_cmt_lsn = 5},
        {.name = "b", .max_cmt_lsn = 9, .settings.sync = true},
    };
    struct group_state view = {.queues = queues, .queue_count = 2};
    cr_assert_eq(gate_most_behind(&view), &queues[1]);
    queues[1].settings.sync = false;
    cr_assert_null(gate_most_behind(&view));
}

Test(gate, a_round_begins_only_when_every_synchronized_queue_has_finished_the_last)
{
    struct queue_state queues[] = {
        {.name = "a", .max_cmt_lsn = 9, .applied_lsn = 5, .settings.sync = true},
        {.name = "b", .max_cmt_lsn = 8, .applied_lsn = 4, .settings.sync = true},
        {.name = "c", .max_cmt_lsn = 7},
    };
    struct group_state view = {.queues = queues, .queue_count = 3, .step_lsn = 5};
    view.applyupto_lsn = LSN_MAX;
    view.settings.mode = MODE_STEP;
    lsn_t after = 0;
    lsn_t limit = 0;
    struct gate_limit gate = gate_limit_for(&view, &queues[0]);
    cr_assert(gate.lsn == 5 && gate.cause == GATE_STEP);
    ASSERT_TEXT(gate.waiting_for, "b");
    cr_assert_eq(gate_limit_for(&view, &queues[2]).lsn, 7);
    cr_assert(!gate_round_is_due(&view, &after, &limit));
    queues[1].applied_lsn = 5;
    cr_assert(gate_round_is_due(&view, &after, &limit) && after == 5 && limit == 8);
    view.step_lsn = 9;
    cr_assert_eq(gate_limit_for(&view, &queues[0]).lsn, 8);
}

Test(gate, a_cut_is_final_only_when_no_queue_can_hold_an_earlier_late_transaction)
{
    const struct gate_time_bound late = {.through = 29, .last_lsn = 10, .late_lsn = 30};
    const struct {
        struct gate_time_bound other;
        struct gate_cut cut;
    } cases[] = {
        {{.through = 25, .last_lsn = 20}, {25, false}},
        {{.through = 50, .last_lsn = 20}, {20, true}},
        {{.through = 50, .last_lsn = 40}, {29, true}},
        {{.through = 14, .late_lsn = 15}, {10, true}},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct gate_time_bound time_bound = late;
        gate_merge_bounds(&time_bound, &cases[i].other);
        struct gate_cut cut = gate_cut_at(&time_bound, 5);
        cr_assert(cut.lsn == cases[i].cut.lsn && cut.is_final == cases[i].cut.is_final, "%zu", i);
    }
}
