#include "ops/alert/alert_rules.h"

#include "tests/support/scene.h"

static struct arena arena;
static struct queue_status queue;
static struct capture_status capture;
static struct group_status group;
static struct alert_state state;

static void arrange(void)
{
    scene_enter();
    queue = (struct queue_status){.name = "q", .state = "idle", .producer_running = true};
    capture = (struct capture_status){.name = "g"};
    group = (struct group_status){
        .name = "g",
        .recoverable = true,
        .queues = &queue,
        .queue_count = 1,
        .source = {.is_followed = true, .captures = &capture, .capture_count = 1},
    };
}

static void leave(void)
{
    arena_free(&arena);
    scene_leave();
}

TestSuite(alert_rules, .init = arrange, .fini = leave);

/* Each change as +KIND or -KIND. */
static const char *decide(void)
{
    struct alert_changes changes = alert_decide(&group, &state, &arena);
    const char *text = "";
    for (size_t i = 0; i < changes.count; i++) {
        text = scene_format("%s%c%s", text, changes.items[i].firing ? '+' : '-',
                            changes.items[i].alert.kind);
    }
    return text;
}

static void set_firing(const char *kind)
{
    static struct alert alert;
    alert = (struct alert){kind, "g"};
    state.firing = &alert;
    state.firing_count = 1;
}

Test(alert_rules, a_large_slot_clears_only_on_the_word_of_the_source)
{
    ASSERT_TEXT(decide(), "");
    group.source.warning = "too much";
    ASSERT_TEXT(decide(), "+slot_too_large");
    set_firing("slot_too_large");
    ASSERT_TEXT(decide(), "");
    group.source.warning = NULL;
    group.source.error = "unreachable";
    ASSERT_TEXT(decide(), "");
    group.source.error = NULL;
    ASSERT_TEXT(decide(), "-slot_too_large");
}

Test(alert_rules, only_the_first_load_is_excused)
{
    group.recoverable = false;
    group.reason = "a load is due";
    group.awaits_load = true;
    ASSERT_TEXT(decide(), "");
    state.was_recoverable = true;
    ASSERT_TEXT(decide(), "+not_recoverable");
}

Test(alert_rules, a_stall_is_overdue_and_does_not_move)
{
    queue.state = "waiting";
    queue.detail = "it waits";
    queue.stalled = true;
    ASSERT_TEXT(decide(), "");
    queue.overdue = true;
    struct alert_changes first = alert_decide(&group, &state, &arena);
    cr_assert(alert_is_confirmed(alert_decide(&group, &state, &arena).items, &first));
    queue.applied_lsn++;
    cr_assert_not(alert_is_confirmed(alert_decide(&group, &state, &arena).items, &first));
    queue.state = "closed";
    ASSERT_TEXT(decide(), "");
    queue.state = "stopped";
    ASSERT_TEXT(decide(), "+queue_stopped");
}

Test(alert_rules, a_failing_capture_is_one_alert_until_a_failover)
{
    capture.last_error = "connection refused";
    queue.producer_running = false;
    ASSERT_TEXT(decide(), "+capture_stopped");
    set_firing("capture_stopped");
    capture.last_error = NULL;
    ASSERT_TEXT(decide(), "");
    group.source.is_followed = false;
    ASSERT_TEXT(decide(), "-capture_stopped");
}

Test(alert_rules, a_silent_feed_fires_unless_the_alert_of_its_capture_explains_it)
{
    queue.feed_overdue = true;
    ASSERT_TEXT(decide(), "+feed_silent");
    queue.producer_running = false;
    ASSERT_TEXT(decide(), "+capture_stopped");
    group.source = (struct source_status){0};
    ASSERT_TEXT(decide(), "+feed_silent");
    set_firing("feed_silent");
    queue.feed_overdue = false;
    ASSERT_TEXT(decide(), "-feed_silent");
}

Test(alert_rules, a_blocked_failover_fires_once)
{
    group.recoverable = false;
    group.verdict = FORECAST_BLOCKED;
    group.reason = queue.detail = "why";
    ASSERT_TEXT(decide(), "+not_recoverable");
    queue.state = "stopped";
    ASSERT_TEXT(decide(), "+queue_stopped");
}
