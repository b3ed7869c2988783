/* The applier's own thread. Each round reads ahead, publishes, reads the gate anew and dispatches,
 * in that order, which is what the promises rest on:
 *
 * - An LSN is published only after the browser has checked every frame up to it, and frames can be
 *   read only once they are durable.
 * - A batch is dispatched only under a limit from a view that was read in the same round, or from
 *   the last one that could be read while the applier is sure of its lock.
 * - A generation is acknowledged only after the dispatch under it, so the LSN beside it covers
 *   everything that earlier generations let through. */
#include "applier/turn_stops.h"

#include "base/clock.h"
#include "base/crash.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/stop.h"
#include "base/text.h"
#include "coordinator/stores.h"

#include <poll.h>

/* Wakes are only hints, and the death of a hold's owner sends none. */
#define SLOW_POLL_US (250 * US_PER_MS)
#define FAST_POLL_US (5 * US_PER_MS)

/* Longer than a commit at a healthy target, so that a second agent starts only when the first is
 * slow or blocked, or there is a full batch for it. */
#define GATHER_US (25 * US_PER_MS)

struct round {
    int64_t wake_us; /* When the next is due if no descriptor speaks first. */
    bool more;       /* At once. */
    bool caught_up;  /* All that the gate allows is applied. */
    struct browsed browsed;
};

static size_t memory_limit(const struct turn *turn)
{
    return (size_t)turn->row->settings.memory_limit_mb * MEBIBYTE;
}

static bool browse(struct turn *turn, struct round *round, struct error *err)
{
    if (turn->damage.kind != ERROR_NONE || (turn_is_finite(turn) && turn->read_to_end)) {
        return true;
    }
    queue_clear_wake(turn->queue);
    size_t used = feeder_memory(turn->feeder);
    size_t room = used < memory_limit(turn) ? memory_limit(turn) - used : 0;
    struct browsed *browsed = &round->browsed;
    bool ok = browser_advance(turn->browser, room, browsed, err);
    if (browsed->commit_count > 0) {
        turn->last_read_lsn = browsed->commits[browsed->commit_count - 1];
        latency_read(turn->latency, turn->last_read_lsn, clock_monotonic_us());
    }
    if (!ok && err->kind != ERROR_INCONSISTENT) {
        return false;
    }
    const struct cursor *cursor = browser_cursor(turn->browser);
    if (!ok) {
        turn_note_damage(turn, err, cursor->complete_lsn);
    }
    turn->read_to_end = browsed->at_end || !ok;
    round->more |= !turn->read_to_end;
    if (turn->read_to_end || cursor->complete_lsn >= turn->position.max_cmt_lsn) {
        turn->position.max_cmt_lsn = cursor->complete_lsn;
        turn->position.max_cmt_time_us = cursor->complete_time_us;
    }
    return true;
}

static void report(struct turn *turn)
{
    const struct dispatch_state *state = dispatcher_state(turn->dispatcher);
    turn->had_claim |= state->claimed;
    if (turn->had_claim) {
        lsn_t watermark = scheduler_progress(turn->scheduler)->watermark;
        turn->position.applied_lsn = lsn_max(watermark, turn->row->start_lsn);
        turn->position.dispatched_lsn = state->dispatched_lsn;
        feeder_release(turn->feeder, watermark);
        latency_forget(turn->latency, watermark);
    }
    const struct work *oldest = scheduler_oldest(turn->scheduler);
    if (oldest != NULL) {
        turn->position.pending_time_us = oldest->time_us;
    } else if (turn->position.applied_lsn >= turn->last_read_lsn) {
        turn->position.pending_time_us = 0;
    }
    /* The stop first: once the siblings see this position, status must be able to explain it. */
    turn_store_stops(turn);
    reporter_position(turn->reporter, &turn->position);
    reporter_trouble(turn->reporter, &state->trouble);
}

static bool read_view(struct turn *turn, struct error *err)
{
    control_clear_wake(turn->control);
    bool is_read = applier_refresh_view(turn->control, turn->options, turn->view, err);
    turn->cut_off = !is_read && control_has_leases(turn->control);
    if (!is_read) {
        if (err->kind == ERROR_INPUT) {
            return false;
        }
        reporter_failed(turn->reporter, err);
        return true;
    }
    const struct group_view *view = *turn->view;
    enum group_phase phase = turn->options->mode == APPLIER_DRAIN ? GROUP_FAILED_OVER : GROUP_OPEN;
    turn->row = view_queue(view, turn->options->queue);
    if (turn->row == NULL || turn->row->epoch != turn->context.publisher.epoch ||
        view->phase != phase || !text_equal(view->target, turn->target) ||
        stores_source_is_postgres(view) != turn->context.mirrors_source ||
        !object_list_equal(&view->ignored_objects, &turn->context.ignored)) {
        return error_set(err, ERROR_FENCED, "queue %s was taken over or its group changed",
                         turn->options->queue);
    }
    /* A load or a change of routing brings tables with copies that the claim did not read. */
    bool rerouting = view->hold == HOLD_PRODUCERS;
    if (turn_is_loading(turn) || (rerouting && !turn->was_rerouting)) {
        dispatcher_give_up_claim(turn->dispatcher);
    }
    turn->was_rerouting = rerouting;
    reporter_compare(turn->reporter, turn->row);
    turn_note_resume(turn);
    return true;
}

/* A limit that moves is taken up in the next round. One that cannot be moved stays where it is. */
static bool keep_pace(struct turn *turn, struct round *round, struct error *err)
{
    bool moved = false;
    bool ok = turn->cut_off || pace_advance(turn->pace, *turn->view, &moved, err);
    round->more |= moved;
    if (!ok && turn_is_finite(turn)) {
        return false;
    }
    if (!ok && !turn->pace_failed) {
        log_warning("queue %s cannot move its group's limit: %s", turn->options->queue,
                    err->message);
    }
    turn->pace_failed = !ok;
    return true;
}

static bool is_operators_limit(enum gate_cause cause)
{
    return cause != GATE_OPEN && cause != GATE_SIBLING && cause != GATE_STEP &&
           cause != GATE_CLEARING;
}

static void account_gate(struct turn *turn, const struct round *round, lsn_t limit, int64_t now_us)
{
    const struct dispatch_state *state = dispatcher_state(turn->dispatcher);
    bool by_operator = is_operators_limit(turn->gate.cause);
    struct latency_limits limits = {
        .sync_lsn = by_operator ? lsn_max(limit, turn->last_read_lsn) : limit,
        .next_lsn = scheduler_next_lsn(turn->scheduler),
        .locked_since_us = state->locked_since_us,
    };
    limits.suspended =
        !state->applying && (turn_is_halted(turn) || (by_operator && limits.next_lsn > limit));
    latency_limit(turn->latency, &limits, now_us);

    const struct browsed *browsed = &round->browsed;
    size_t allowed = browsed->commit_count;
    while (allowed > 0 && browsed->commits[allowed - 1] > limits.sync_lsn) {
        allowed--;
    }
    reporter_gate(turn->reporter, (int64_t)(browsed->commit_count - allowed), browsed->frames_swept,
                  turn->last_read_lsn > limit ? turn->gate.waiting_for : NULL, now_us);
}

/* Under max_connections each queue keeps to its share, so that its agents do not take connections
 * from each other. */
static size_t agent_count(const struct turn *turn)
{
    const struct settings *settings = &turn->row->settings;
    int64_t share = settings->max_connections / (int64_t)(*turn->view)->queue_count;
    if (settings->max_connections > 0 && share < settings->agents) {
        return share > 0 ? (size_t)share : 1;
    }
    return (size_t)settings->agents;
}

static bool dispatch(struct turn *turn, struct round *round, struct error *err)
{
    const struct group_view *view = *turn->view;
    const struct settings *settings = &turn->row->settings;
    turn->gate = gate_limit_for(view, turn->row);
    bool in_order =
        settings->commit_order == COMMIT_SOURCE || !target_is_parallel(&turn->context.target);
    struct schedule_rules rules = {
        .agents = in_order ? 1 : agent_count(turn),
        .in_order = in_order,
        .gather_us = GATHER_US,
        .agents_per_table = (size_t)settings->agents_per_table,
        .limit = lsn_min(turn->gate.lsn, browser_cursor(turn->browser)->complete_lsn),
        .batch_transactions = (size_t)settings->batch_transactions,
        .skips = turn->row->skips,
        .skip_count = turn->row->skip_count,
        .eager = turn_is_finite(turn) || view->hold != HOLD_NONE || settings->mode == MODE_STEP,
    };
    account_gate(turn, round, rules.limit, clock_monotonic_us());
    if (!feeder_advance(turn->feeder, &rules, memory_limit(turn), err)) {
        /* The browser found these frames sound, so the next turn's will find what changed. */
        return error_wrap(err, "queue %s", turn->options->queue);
    }
    dispatcher_configure(turn->dispatcher, settings, rules.agents);
    if (!turn_is_halted(turn) && !turn->cut_off) {
        dispatcher_dispatch(turn->dispatcher, settings, &rules, clock_monotonic_us(),
                            &round->wake_us);
    }
    round->more |= feeder_has_more(turn->feeder, &rules, memory_limit(turn));
    round->caught_up = scheduler_progress(turn->scheduler)->watermark >= rules.limit;
    /* A pause or a freeze is in force only when the batch in flight has ended. */
    const struct dispatch_state *state = dispatcher_state(turn->dispatcher);
    if (!(state->applying && rules.limit == LSN_NONE)) {
        turn->position.generation = view->generation;
    }
    return true;
}

static bool drop_frames(struct turn *turn, struct round *round, int64_t now_us, struct error *err)
{
    if (!feeder_can_drop(turn->feeder)) {
        return true;
    }
    if (now_us < turn->drop_due_us && (!turn_is_finite(turn) || turn->drop_failed)) {
        clock_wake_by(&round->wake_us, turn->drop_due_us);
        return true;
    }
    CRASH_POINT("prune.due");
    bool ok = feeder_drop(turn->feeder, err) && CRASH_POINT("prune.dropped");
    turn->drop_failed = !ok;
    if (ok && feeder_can_drop(turn->feeder)) {
        round->more = true;
    } else {
        int64_t interval_us = queue_traits(turn->queue).drop_interval_ms * US_PER_MS;
        turn->drop_due_us = clock_monotonic_us() + (ok ? interval_us : US_PER_SECOND);
    }
    /* Frames that stay a while longer do no harm, and applying may be what frees the disk. */
    return ok || error_is_transient(err);
}

static bool is_sound(const struct turn *turn, struct error *err)
{
    const struct dispatch_state *state = dispatcher_state(turn->dispatcher);
    const struct error *control_error = reporter_error(turn->reporter);
    if (state->went_back) {
        log_warning("queue %s: the target has lost commits; starting again from its progress",
                    turn->options->queue);
        return error_set(err, ERROR_FENCED, "the target has lost commits");
    }
    if (control_error->kind == ERROR_FENCED ||
        (control_error->kind != ERROR_NONE && turn_is_finite(turn))) {
        *err = *control_error;
        return false;
    }
    if (turn_is_finite(turn) && state->trouble.kind != ERROR_NONE &&
        state->fruitless_us > turn->options->patience_ms * US_PER_MS) {
        *err = state->trouble;
        return error_wrap(err, "queue %s", turn->options->queue);
    }
    return true;
}

static bool run_round(struct turn *turn, struct round *round, struct error *err)
{
    dispatcher_collect(turn->dispatcher);
    if (!is_sound(turn, err) || !browse(turn, round, err)) {
        return false;
    }
    report(turn);
    if (!read_view(turn, err) || !dispatch(turn, round, err) || !keep_pace(turn, round, err)) {
        return false;
    }
    if (turn->position.generation != turn->row->applier_generation ||
        !dispatcher_state(turn->dispatcher)->busy) {
        report(turn);
    }
    int64_t now_us = clock_monotonic_us();
    clock_wake_by(&round->wake_us,
                  reporter_monitor(turn->reporter, *turn->view, turn->row, false, now_us));
    return drop_frames(turn, round, now_us, err);
}

static bool has_finished(const struct turn *turn, const struct round *round)
{
    const struct dispatch_state *state = dispatcher_state(turn->dispatcher);
    return turn_is_finite(turn) && !round->more && !state->busy &&
           (turn_is_halted(turn) || (state->claimed && round->caught_up));
}

static void wind_down(struct turn *turn)
{
    dispatcher_wind_down(turn->dispatcher);
    if (turn->row != NULL) {
        report(turn);
        reporter_monitor(turn->reporter, *turn->view, turn->row, true, clock_monotonic_us());
    }
}

bool turn_loop(struct turn *turn, struct error *err)
{
    struct pollfd fds[] = {
        {.fd = control_wake_fd(turn->control, turn->group), .events = POLLIN},
        {.fd = -1, .events = POLLIN},
        {.fd = dispatcher_fd(turn->dispatcher), .events = POLLIN},
        {.fd = stop_fd(), .events = POLLIN},
    };
    int queue_fd = turn_is_finite(turn) ? -1 : queue_wake_fd(turn->queue);
    int64_t poll_us = fds[0].fd >= 0 && queue_fd >= 0 ? SLOW_POLL_US : FAST_POLL_US;
    bool ok = true;
    while (ok && !stop_requested()) {
        struct round round = {.wake_us = clock_monotonic_us() + poll_us};
        ok = run_round(turn, &round, err);
        if (ok && has_finished(turn, &round)) {
            ok = is_sound(turn, err) && turn_check_stops(turn, err);
            break;
        }
        if (ok && !round.more) {
            fds[1].fd = turn->damage.kind == ERROR_NONE ? queue_fd : -1;
            poll(fds, COUNT_OF(fds), clock_ms_until(round.wake_us));
        }
    }
    wind_down(turn);
    return ok;
}
