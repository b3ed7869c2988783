/* The applier's own thread. Each pass reads ahead, publishes, reads the gate anew and dispatches,
 * in that order, which is what the promises rest on:
 *
 * - An LSN is published only after read-ahead has checked every frame up to it, and frames can be
 *   read only once they are durable.
 * - A batch is dispatched only under a limit from a group state that was read in the same pass, or
 *   from the last one that could be read while the applier is sure of its lock. That state is also
 *   later than the claim, so a claim made under an earlier mode commits nothing.
 * - A generation is acknowledged only after the dispatch under it, so the LSN beside it covers
 *   everything that earlier generations let through.
 *
 * Between its passes a follower only reads ahead and publishes, as often as frames arrive. */
#include "applier/apply_session_stops.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/stop.h"
#include "base/text.h"
#include "coordinator/forwarder.h"

#include <poll.h>

/* Wakes are only hints, and the death of a leader or of a hold's owner sends none. */
#define SLOW_POLL_US (250 * US_PER_MS)
#define FAST_POLL_US (5 * US_PER_MS)

/* Finds the session's queues in a new group state. False unless it should have just those. */
static bool find_rows(struct apply_session *session)
{
    const struct group_state *group = *session->group_state;
    size_t wanted = 0;
    for (size_t i = 0; i < group->queue_count; i++) {
        wanted += apply_session_includes(session, &group->queues[i]);
    }
    bool stands = wanted == session->queue_count;
    for (size_t i = 0; i < session->queue_count; i++) {
        struct session_queue *queue = &session->queues[i];
        queue->row = session->rows[i] = group_state_queue(group, queue->name);
        stands = stands && queue->row != NULL && apply_session_includes(session, queue->row) &&
                 queue->row->start_lsn == session->context.queues[i].start_lsn &&
                 (queue->is_claimed ? queue->row->epoch == queue->publisher.epoch
                                    : queue->row->file_identity == queue->file_identity);
    }
    return stands;
}

static void take_rows(struct apply_session *session)
{
    const struct group_state *group = *session->group_state;
    session->generation = group->generation;
    /* A load or a change of routing brings tables with copies that the claim did not read. */
    bool rerouting = group->hold == HOLD_PRODUCERS;
    if (session->role != SESSION_FOLLOWER &&
        (apply_session_is_loading(session) || (rerouting && !session->was_rerouting))) {
        dispatcher_give_up_claim(session->dispatcher);
    }
    session->was_rerouting = rerouting;
    for (size_t i = 0; i < session->queue_count; i++) {
        struct session_queue *queue = &session->queues[i];
        reporter_compare(queue->reporter, queue->row);
        queue->shown.applied_lsn = queue->row->applied_lsn;
        queue->shown.keep_from_lsn = queue->row->keep_from_lsn;
        queue->shown.dispatched_lsn = queue->row->dispatched_lsn;
        queue->shown.pending_time_us = queue->row->pending_time_us;
    }
    apply_session_note_resume(session);
}

/* Whether the group is still defined as it was when the session was put together. */
static bool definition_stands(const struct apply_session *session)
{
    const struct group_state *group = *session->group_state;
    enum group_phase phase = session->role == SESSION_DRAIN ? GROUP_FAILED_OVER : GROUP_OPEN;
    return (group->generation == session->generation || apply_session_moves_stand(session)) &&
           group->phase == phase && !(group->mending && phase == GROUP_OPEN) &&
           text_equal(group->target, session->target) &&
           (group->source_identity != NULL) == session->context.mirrors_source &&
           column_list_equal(&group->ignored_columns, &session->context.ignored_columns) &&
           object_list_equal(&group->ignored_objects, &session->context.ignored);
}

static bool refresh_group(struct apply_session *session, struct error *err)
{
    control_clear_wake(session->control);
    session->barrier_awaits = NULL;
    const struct group_state *before = *session->group_state;
    bool is_read =
        applier_refresh_group(session->control, session->options, session->group_state, err);
    session->cut_off = !is_read && control_has_leases(session->control);
    if (!is_read && *session->group_state == before) {
        if (err->kind == ERROR_INPUT) {
            return false;
        }
        reporter_failed(session->own->reporter, err);
        return true;
    }
    if (!find_rows(session) || !is_read || !definition_stands(session)) {
        return error_set(err, ERROR_FENCED, "queue %s was taken over or its group changed",
                         session->options->queue);
    }
    take_rows(session);
    return true;
}

/* A limit that moves is taken up in the next pass. One that cannot be moved stays where it is. */
static bool advance_time_limits(struct apply_session *session, struct session_pass *pass,
                                struct error *err)
{
    bool moved = false;
    bool ok = session->cut_off ||
              time_limits_advance(session->time_limits, *session->group_state, &moved, err);
    pass->more |= moved;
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

static bool is_engine_sound(const struct apply_session *session, struct error *err)
{
    const struct dispatch_state *state = dispatcher_state(session->dispatcher);
    if (state->went_back) {
        log_warning("queue %s: the target has lost commits; starting again from its progress",
                    session->options->queue);
        return error_set(err, ERROR_FENCED, "the target has lost commits");
    }
    if (apply_session_is_finite(session) && state->trouble.kind != ERROR_NONE &&
        state->fruitless_us > session->options->retry_for_ms * US_PER_MS) {
        *err = state->trouble;
        return error_wrap(err, "queue %s", session->options->queue);
    }
    return true;
}

static bool is_sound(const struct apply_session *session, struct error *err)
{
    for (size_t i = 0; i < session->queue_count; i++) {
        const struct error *control_error = reporter_error(session->queues[i].reporter);
        if (control_error->kind == ERROR_FENCED ||
            (control_error->kind != ERROR_NONE && apply_session_is_finite(session))) {
            *err = *control_error;
            return false;
        }
    }
    return session->role == SESSION_FOLLOWER || is_engine_sound(session, err);
}

static bool is_busy(const struct apply_session *session)
{
    return session->role != SESSION_FOLLOWER && dispatcher_state(session->dispatcher)->busy;
}

static void forward_frames(struct apply_session *session)
{
    struct session_queue *own = session->own;
    struct error err;
    if (own->row->is_forwarded && session->role == SESSION_FOLLOWER && !session->cut_off &&
        !forwarder_serve(session->control, own->name, own->store,
                         read_ahead_cursor(own->read_ahead)->sequence, &err)) {
        reporter_failed(own->reporter, &err);
    }
}

/* After a dispatch. A file that has ended short of what is published is a copy, and the next
 * session has that queue forwarded. */
static bool check_sibling_files(const struct apply_session *session, struct error *err)
{
    for (size_t i = 0; session->had_claim && i < session->queue_count; i++) {
        const struct session_queue *queue = &session->queues[i];
        if (!queue->is_claimed && queue->is_file && control_has_leases(session->control) &&
            !queue->row->stopped && session->merger.inputs[i].sound_lsn < queue->row->max_cmt_lsn) {
            return error_set(err, ERROR_FENCED, "the file of queue %s here is a copy", queue->name);
        }
    }
    return true;
}

static bool run_pass(struct apply_session *session, struct session_pass *pass, struct error *err)
{
    bool applies = session->role != SESSION_FOLLOWER;
    if (applies) {
        dispatcher_collect(session->dispatcher);
    }
    if (!is_sound(session, err) || !apply_session_read_ahead(session, pass, err)) {
        return false;
    }
    apply_session_report_soon(session, pass);
    if (!refresh_group(session, err)) {
        return false;
    }
    forward_frames(session);
    if (!(applies ? apply_session_dispatch : apply_session_follow)(session, pass, err) ||
        !check_sibling_files(session, err) || !advance_time_limits(session, pass, err)) {
        return false;
    }
    if (apply_session_acknowledges(session) || !is_busy(session)) {
        apply_session_report_soon(session, pass);
    }
    clock_wake_by(&pass->wake_us, apply_session_monitor(session, false));
    return apply_session_prune(session, pass, err);
}

/* A follower needs no gate to publish, and the leader is waiting for nothing else. */
static bool only_publishes(const struct apply_session *session)
{
    return session->role == SESSION_FOLLOWER && !apply_session_is_finite(session) &&
           !session->own->row->is_forwarded && !gate_is_clearing(*session->group_state) &&
           reporter_error(session->own->reporter)->kind == ERROR_NONE;
}

static bool publish_pass(struct apply_session *session, struct session_pass *pass,
                         struct error *err)
{
    if (!apply_session_read_ahead(session, pass, err)) {
        return false;
    }
    apply_session_report(session);
    return true;
}

/* Returns when a whole pass is due. */
static bool await_pass(struct apply_session *session, struct session_pass *pass, int control_fd,
                       int queue_fd, struct error *err)
{
    while (!pass->more) {
        struct pollfd fds[] = {
            {.fd = control_fd, .events = POLLIN},
            {.fd = stop_fd(), .events = POLLIN},
            {.fd = session->own->damage.kind == ERROR_NONE ? queue_fd : -1, .events = POLLIN},
            {.fd = session->role != SESSION_FOLLOWER ? dispatcher_fd(session->dispatcher) : -1,
             .events = POLLIN},
        };
        poll(fds, COUNT_OF(fds), clock_ms_until(pass->wake_us));
        if (fds[0].revents != 0 || fds[1].revents != 0 || !only_publishes(session) ||
            clock_monotonic_us() >= pass->wake_us) {
            break;
        }
        if (!publish_pass(session, pass, err)) {
            return false;
        }
    }
    return true;
}

static bool has_finished(const struct apply_session *session, const struct session_pass *pass)
{
    return apply_session_is_finite(session) && !pass->more && !is_busy(session) &&
           (apply_session_is_halted(session) || pass->caught_up);
}

static void wind_down(struct apply_session *session)
{
    if (session->role != SESSION_FOLLOWER) {
        dispatcher_wind_down(session->dispatcher);
    }
    if (session->own->row != NULL) {
        apply_session_report(session);
        apply_session_monitor(session, true);
    }
}

bool apply_session_loop(struct apply_session *session, struct error *err)
{
    int control_fd = (session->role == SESSION_FOLLOWER ? control_change_fd : control_wake_fd)(
        session->control, session->group);
    int queue_fd = apply_session_is_finite(session) ? -1 : queue_wake_fd(session->own->store);
    int64_t poll_us = control_fd >= 0 && queue_fd >= 0 ? SLOW_POLL_US : FAST_POLL_US;
    bool ok = true;
    while (ok && !stop_requested()) {
        struct session_pass pass = {.wake_us = clock_monotonic_us() + poll_us};
        ok = run_pass(session, &pass, err);
        if (session->is_promoted) {
            break;
        }
        if (ok && has_finished(session, &pass)) {
            ok = is_sound(session, err) && apply_session_check_stops(session, err);
            break;
        }
        ok = ok && await_pass(session, &pass, control_fd, queue_fd, err);
    }
    wind_down(session);
    return ok;
}
