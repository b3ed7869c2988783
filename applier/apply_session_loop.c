/* The applier's own thread. Each round reads ahead, publishes, reads the gate anew and dispatches,
 * in that order, which is what the promises rest on:
 *
 * - An LSN is published only after read-ahead has checked every frame up to it, and frames can be
 *   read only once they are durable.
 * - A batch is dispatched only under a limit from a group state that was read in the same round, or
 * from the last one that could be read while the applier is sure of its lock.
 * - A generation is acknowledged only after the dispatch under it, so the LSN beside it covers
 *   everything that earlier generations let through. */
#include "applier/apply_session_stops.h"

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

static size_t memory_limit(const struct apply_session *session)
{
    return (size_t)session->row->settings.memory_limit_mb * MEBIBYTE;
}

static bool browse(struct apply_session *session, struct round *round, struct error *err)
{
    if (session->damage.kind != ERROR_NONE ||
        (apply_session_is_finite(session) && session->read_to_end)) {
        return true;
    }
    queue_clear_wake(session->queue);
    size_t used = batch_reader_memory(session->reader);
    size_t room = used < memory_limit(session) ? memory_limit(session) - used : 0;
    struct browsed *browsed = &round->browsed;
    bool ok = read_ahead_advance(session->read_ahead, room, browsed, err);
    if (browsed->commit_count > 0) {
        session->last_read_lsn = browsed->commits[browsed->commit_count - 1];
        latency_read(session->latency, session->last_read_lsn, clock_monotonic_us());
    }
    if (!ok && err->kind != ERROR_INCONSISTENT) {
        return false;
    }
    const struct cursor *cursor = read_ahead_cursor(session->read_ahead);
    if (!ok) {
        apply_session_note_damage(session, err, cursor->complete_lsn);
    }
    session->read_to_end = browsed->at_end || !ok;
    round->more |= !session->read_to_end;
    if (session->read_to_end || cursor->complete_lsn >= session->position.max_cmt_lsn) {
        session->position.max_cmt_lsn = cursor->complete_lsn;
        session->position.max_cmt_time_us = cursor->complete_time_us;
    }
    return true;
}

static void report(struct apply_session *session)
{
    const struct dispatch_state *state = dispatcher_state(session->dispatcher);
    session->had_claim |= state->claimed;
    if (session->had_claim) {
        const struct progress *progress = scheduler_progress(session->scheduler);
        session->position.applied_lsn = applied_through(session->row, progress);
        session->position.dispatched_lsn = state->dispatched_lsn;
        batch_reader_release(session->reader, progress->watermark);
        latency_forget(session->latency, progress->watermark);
    }
    const struct work *oldest = scheduler_oldest(session->scheduler);
    if (oldest != NULL) {
        session->position.pending_time_us = oldest->time_us;
    } else if (session->position.applied_lsn >= session->last_read_lsn) {
        session->position.pending_time_us = 0;
    }
    /* The stop first: once the siblings see this position, status must be able to explain it. */
    apply_session_store_stops(session);
    reporter_position(session->reporter, &session->position);
    reporter_trouble(session->reporter, &state->trouble);
}

static bool refresh_group(struct apply_session *session, struct error *err)
{
    control_clear_wake(session->control);
    bool is_read =
        applier_refresh_group(session->control, session->options, session->group_state, err);
    session->cut_off = !is_read && control_has_leases(session->control);
    if (!is_read) {
        if (err->kind == ERROR_INPUT) {
            return false;
        }
        reporter_failed(session->reporter, err);
        return true;
    }
    const struct group_state *group = *session->group_state;
    enum group_phase phase =
        session->options->mode == APPLIER_DRAIN ? GROUP_FAILED_OVER : GROUP_OPEN;
    session->row = group_state_queue(group, session->options->queue);
    if (session->row == NULL || session->row->epoch != session->context.publisher.epoch ||
        group->phase != phase || !text_equal(group->target, session->target) ||
        (group->source_identity != NULL) != session->context.mirrors_source ||
        !object_list_equal(&group->ignored_objects, &session->context.ignored)) {
        return error_set(err, ERROR_FENCED, "queue %s was taken over or its group changed",
                         session->options->queue);
    }
    /* A load or a change of routing brings tables with copies that the claim did not read. */
    bool rerouting = group->hold == HOLD_PRODUCERS;
    if (apply_session_is_loading(session) || (rerouting && !session->was_rerouting)) {
        dispatcher_give_up_claim(session->dispatcher);
    }
    session->was_rerouting = rerouting;
    reporter_compare(session->reporter, session->row);
    apply_session_note_resume(session);
    return true;
}

/* A limit that moves is taken up in the next round. One that cannot be moved stays where it is. */
static bool advance_time_limits(struct apply_session *session, struct round *round,
                                struct error *err)
{
    bool moved = false;
    bool ok = session->cut_off ||
              time_limits_advance(session->time_limits, *session->group_state, &moved, err);
    round->more |= moved;
    if (!ok && apply_session_is_finite(session)) {
        return false;
    }
    if (!ok && !session->time_limits_failed) {
        log_warning("queue %s cannot advance its group's apply limit: %s", session->options->queue,
                    err->message);
    }
    session->time_limits_failed = !ok;
    return true;
}

static bool is_operators_limit(enum gate_cause cause)
{
    return cause != GATE_OPEN && cause != GATE_SIBLING && cause != GATE_STEP &&
           cause != GATE_CLEARING;
}

static void account_gate(struct apply_session *session, const struct round *round, lsn_t limit,
                         int64_t now_us)
{
    const struct dispatch_state *state = dispatcher_state(session->dispatcher);
    bool by_operator = is_operators_limit(session->gate.cause);
    struct latency_limits limits = {
        .sync_lsn = by_operator ? lsn_max(limit, session->last_read_lsn) : limit,
        .next_lsn = scheduler_next_lsn(session->scheduler),
        .locked_since_us = state->locked_since_us,
    };
    limits.suspended = !state->applying && (apply_session_is_halted(session) ||
                                            (by_operator && limits.next_lsn > limit));
    latency_limit(session->latency, &limits, now_us);

    const struct browsed *browsed = &round->browsed;
    size_t allowed = browsed->commit_count;
    while (allowed > 0 && browsed->commits[allowed - 1] > limits.sync_lsn) {
        allowed--;
    }
    reporter_gate(session->reporter, (int64_t)(browsed->commit_count - allowed),
                  browsed->frames_swept,
                  session->last_read_lsn > limit ? session->gate.waiting_for : NULL, now_us);
}

/* Under max_connections each queue keeps to its share, so that its agents do not take connections
 * from each other. */
static size_t agent_count(const struct apply_session *session)
{
    const struct settings *settings = &session->row->settings;
    int64_t share = settings->max_connections / (int64_t)(*session->group_state)->queue_count;
    if (settings->max_connections > 0 && share < settings->agents) {
        return share > 0 ? (size_t)share : 1;
    }
    return (size_t)settings->agents;
}

static bool dispatch(struct apply_session *session, struct round *round, struct error *err)
{
    const struct group_state *group = *session->group_state;
    const struct settings *settings = &session->row->settings;
    session->gate = gate_limit_for(group, session->row);
    bool in_order = settings->commit_order == COMMIT_SOURCE ||
                    !target_traits(&session->context.target).parallel;
    struct schedule_rules rules = {
        .agents = in_order ? 1 : agent_count(session),
        .in_order = in_order,
        .gather_us = GATHER_US,
        .agents_per_table = (size_t)settings->agents_per_table,
        .limit = lsn_min(session->gate.lsn, read_ahead_cursor(session->read_ahead)->complete_lsn),
        .batch_transactions = (size_t)settings->batch_transactions,
        .skips = session->row->skips,
        .skip_count = session->row->skip_count,
        .eager = apply_session_is_finite(session) || group->hold != HOLD_NONE ||
                 settings->mode == MODE_STEP,
    };
    account_gate(session, round, rules.limit, clock_monotonic_us());
    if (!batch_reader_advance(session->reader, &rules, memory_limit(session), err)) {
        /* Read-ahead found these frames sound, so the next session's will find what changed. */
        return error_wrap(err, "queue %s", session->options->queue);
    }
    dispatcher_configure(session->dispatcher, settings, rules.agents);
    if (!apply_session_is_halted(session) && !session->cut_off) {
        dispatcher_dispatch(session->dispatcher, settings, &rules, clock_monotonic_us(),
                            &round->wake_us);
    }
    round->more |= batch_reader_has_more(session->reader, &rules, memory_limit(session));
    round->caught_up = scheduler_progress(session->scheduler)->watermark >= rules.limit;
    /* A pause or a freeze is in force only when the batch in flight has ended. */
    const struct dispatch_state *state = dispatcher_state(session->dispatcher);
    if (!(state->applying && rules.limit == LSN_NONE)) {
        session->position.generation = group->generation;
    }
    return true;
}

static bool drop_frames(struct apply_session *session, struct round *round, int64_t now_us,
                        struct error *err)
{
    if (!batch_reader_can_drop(session->reader)) {
        return true;
    }
    if (now_us < session->drop_due_us &&
        (!apply_session_is_finite(session) || session->drop_failed)) {
        clock_wake_by(&round->wake_us, session->drop_due_us);
        return true;
    }
    CRASH_POINT("prune.due");
    bool ok = batch_reader_drop(session->reader, err) && CRASH_POINT("prune.dropped");
    session->drop_failed = !ok;
    if (ok && batch_reader_can_drop(session->reader)) {
        round->more = true;
    } else {
        int64_t interval_us = queue_traits(session->queue).drop_interval_ms * US_PER_MS;
        session->drop_due_us = clock_monotonic_us() + (ok ? interval_us : US_PER_SECOND);
    }
    /* Frames that stay a while longer do no harm, and applying may be what frees the disk. */
    return ok || error_is_transient(err);
}

static bool is_sound(const struct apply_session *session, struct error *err)
{
    const struct dispatch_state *state = dispatcher_state(session->dispatcher);
    const struct error *control_error = reporter_error(session->reporter);
    if (state->went_back) {
        log_warning("queue %s: the target has lost commits; starting again from its progress",
                    session->options->queue);
        return error_set(err, ERROR_FENCED, "the target has lost commits");
    }
    if (control_error->kind == ERROR_FENCED ||
        (control_error->kind != ERROR_NONE && apply_session_is_finite(session))) {
        *err = *control_error;
        return false;
    }
    if (apply_session_is_finite(session) && state->trouble.kind != ERROR_NONE &&
        state->fruitless_us > session->options->retry_for_ms * US_PER_MS) {
        *err = state->trouble;
        return error_wrap(err, "queue %s", session->options->queue);
    }
    return true;
}

static bool run_round(struct apply_session *session, struct round *round, struct error *err)
{
    dispatcher_collect(session->dispatcher);
    if (!is_sound(session, err) || !browse(session, round, err)) {
        return false;
    }
    report(session);
    if (!refresh_group(session, err) || !dispatch(session, round, err) ||
        !advance_time_limits(session, round, err)) {
        return false;
    }
    if (session->position.generation != session->row->applier_generation ||
        !dispatcher_state(session->dispatcher)->busy) {
        report(session);
    }
    int64_t now_us = clock_monotonic_us();
    clock_wake_by(&round->wake_us, reporter_monitor(session->reporter, *session->group_state,
                                                    session->row, false, now_us));
    return drop_frames(session, round, now_us, err);
}

static bool has_finished(const struct apply_session *session, const struct round *round)
{
    const struct dispatch_state *state = dispatcher_state(session->dispatcher);
    return apply_session_is_finite(session) && !round->more && !state->busy &&
           (apply_session_is_halted(session) || (state->claimed && round->caught_up));
}

static void wind_down(struct apply_session *session)
{
    dispatcher_wind_down(session->dispatcher);
    if (session->row != NULL) {
        report(session);
        reporter_monitor(session->reporter, *session->group_state, session->row, true,
                         clock_monotonic_us());
    }
}

bool apply_session_loop(struct apply_session *session, struct error *err)
{
    struct pollfd fds[] = {
        {.fd = control_wake_fd(session->control, session->group), .events = POLLIN},
        {.fd = -1, .events = POLLIN},
        {.fd = dispatcher_fd(session->dispatcher), .events = POLLIN},
        {.fd = stop_fd(), .events = POLLIN},
    };
    int queue_fd = apply_session_is_finite(session) ? -1 : queue_wake_fd(session->queue);
    int64_t poll_us = fds[0].fd >= 0 && queue_fd >= 0 ? SLOW_POLL_US : FAST_POLL_US;
    bool ok = true;
    while (ok && !stop_requested()) {
        struct round round = {.wake_us = clock_monotonic_us() + poll_us};
        ok = run_round(session, &round, err);
        if (ok && has_finished(session, &round)) {
            ok = is_sound(session, err) && apply_session_check_stops(session, err);
            break;
        }
        if (ok && !round.more) {
            fds[1].fd = session->damage.kind == ERROR_NONE ? queue_fd : -1;
            poll(fds, COUNT_OF(fds), clock_ms_until(round.wake_us));
        }
    }
    wind_down(session);
    return ok;
}
