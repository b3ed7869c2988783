/* What a session tells the control store of its queues. */
#include "applier/apply_session_stops.h"

#include "base/clock.h"

#include <stdlib.h>

/* A leader's progress is a write to every queue's row, which the others' publishes wait for. */
#define REPORT_GAP_US (20 * US_PER_MS)

static void release_applied(struct apply_session *session)
{
    for (size_t i = 0; session->had_claim && i < session->queue_count; i++) {
        lsn_t watermark = scheduler_progress(session->scheduler, i)->watermark;
        batch_reader_release(session->merger.inputs[i].reader, watermark);
        latency_forget(session->latencies[i], watermark);
    }
}

static void take_progress(struct apply_session *session, size_t index)
{
    struct session_queue *queue = &session->queues[index];
    struct batch_reader *reader = session->merger.inputs[index].reader;
    if (session->had_claim) {
        const struct progress *progress = scheduler_progress(session->scheduler, index);
        lsn_t top =
            queue->is_claimed ? progress_top(progress) : scheduler_watermark(session->scheduler);
        queue->position.applied_lsn = applied_through(queue->row, progress);
        queue->position.dispatched_lsn =
            lsn_max(top, dispatcher_state(session->dispatcher)->dispatched_lsn);
        queue->position.keep_from_lsn =
            dispatcher_state(session->dispatcher)->retention.keep_from_lsn;
        queue->prunable_lsn = progress->watermark;
    }
    const struct work *oldest = merger_oldest(&session->merger, index);
    if (oldest != NULL) {
        queue->position.pending_time_us = oldest->time_us;
    } else if (batch_reader_through(reader) >= queue->last_read_lsn &&
               (queue->is_claimed || session->had_claim)) {
        queue->position.pending_time_us = 0;
    }
}

static bool report_siblings(struct apply_session *session)
{
    struct queue_applied *rows = mem_zeroed(session->queue_count, sizeof *rows);
    struct round_position round = {.queues = rows, .generation = session->generation};
    bool is_due = false;
    for (size_t i = 0; i < session->queue_count; i++) {
        const struct session_queue *queue = &session->queues[i];
        if (!queue->is_claimed && queue->row != NULL) {
            rows[round.queue_count++] = (struct queue_applied){
                queue->name, queue->position.applied_lsn, queue->position.pending_time_us,
                queue->position.keep_from_lsn};
            round.dispatched_lsn = queue->position.dispatched_lsn;
            is_due |= apply_session_acknowledges(session) ||
                      reporter_has_progress(&queue->shown, &queue->position);
        }
    }
    bool ok = !is_due || reporter_round(session->own->reporter, &round);
    for (size_t i = 0; ok && is_due && i < session->queue_count; i++) {
        session->queues[i].shown = session->queues[i].position;
    }
    free(rows);
    return ok;
}

void apply_session_report(struct apply_session *session)
{
    const struct error *trouble = &session->leadership->obstacle;
    if (session->role != SESSION_FOLLOWER) {
        const struct dispatch_state *state = dispatcher_state(session->dispatcher);
        trouble = &state->trouble;
        session->had_claim |= state->claimed;
        release_applied(session);
        for (size_t i = 0; i < session->queue_count; i++) {
            if (session->queues[i].row != NULL) {
                take_progress(session, i);
            }
        }
    }
    /* The stop first: once the siblings see this position, status must be able to explain it. */
    apply_session_store_stops(session);
    /* The leader's acknowledgement is for the other queues' rows too, so it comes after them. */
    if (session->role == SESSION_LEADER && session->had_claim && !report_siblings(session)) {
        return;
    }
    for (size_t i = 0; i < session->queue_count; i++) {
        if (session->queues[i].is_claimed) {
            reporter_position(session->queues[i].reporter, &session->queues[i].position);
        }
    }
    reporter_trouble(session->own->reporter, trouble);
    if (session->role != SESSION_FOLLOWER) {
        apply_session_report_barrier(session);
    }
}

/* Whether somebody may be waiting for what the leader has to say, or it is in trouble. */
static bool is_report_urgent(const struct apply_session *session)
{
    const struct dispatch_state *state = dispatcher_state(session->dispatcher);
    const struct session_queue *own = session->own;
    return apply_session_is_finite(session) || !state->claimed || !session->had_claim ||
           state->stop.kind != ERROR_NONE || own->damage.kind != ERROR_NONE ||
           apply_session_acknowledges(session);
}

void apply_session_report_soon(struct apply_session *session, struct session_pass *pass)
{
    int64_t now_us = clock_monotonic_us();
    if (session->role != SESSION_LEADER || now_us >= session->report_due_us ||
        is_report_urgent(session)) {
        lsn_t applied_lsn = session->own->position.applied_lsn;
        apply_session_report(session);
        if (session->own->position.applied_lsn != applied_lsn) {
            session->report_due_us = now_us + REPORT_GAP_US;
        }
        return;
    }
    release_applied(session);
    reporter_position(session->own->reporter, &session->own->position);
    clock_wake_by(&pass->wake_us, session->report_due_us);
}

static bool is_operators_limit(enum gate_cause cause)
{
    return cause != GATE_OPEN && cause != GATE_SIBLING && cause != GATE_STEP &&
           cause != GATE_CLEARING && cause != GATE_MOVE;
}

/* As far as the other queues allow this one to go. */
static lsn_t sync_limit(const struct apply_session *session, const struct session_queue *queue,
                        lsn_t limit)
{
    if (session->barrier_awaits != NULL) {
        return scheduler_next_barrier(session->scheduler)->lsn - 1;
    }
    return is_operators_limit(session->gate.cause) ? lsn_max(limit, queue->last_read_lsn) : limit;
}

static void account_latency(struct apply_session *session, lsn_t limit, int64_t now_us)
{
    const struct dispatch_state *state = dispatcher_state(session->dispatcher);
    struct latency_limits limits = {
        .next_lsn = scheduler_next_lsn(session->scheduler),
        .locked_since_us = state->locked_since_us,
    };
    /* A schema change has the target to itself, so all that is behind it waits for the target. */
    if (limits.locked_since_us == 0 && state->applying) {
        limits.locked_since_us = session->barrier_since_us;
    }
    limits.suspended =
        !state->applying && (apply_session_is_halted(session) ||
                             (is_operators_limit(session->gate.cause) && limits.next_lsn > limit));
    for (size_t i = 0; i < session->queue_count; i++) {
        limits.sync_lsn = sync_limit(session, &session->queues[i], limit);
        latency_limit(session->latencies[i], &limits, now_us);
    }
}

void apply_session_account_gate(struct apply_session *session, lsn_t limit)
{
    int64_t now_us = clock_monotonic_us();
    const struct session_queue *own = session->own;
    if (session->role != SESSION_FOLLOWER) {
        account_latency(session, limit, now_us);
    }
    lsn_t sync_lsn = sync_limit(session, own, limit);
    size_t allowed = session->ungated_count;
    while (allowed > 0 && session->ungated[allowed - 1] > sync_lsn) {
        allowed--;
    }
    const char *awaited =
        session->barrier_awaits != NULL ? session->barrier_awaits : session->gate.waiting_for;
    reporter_gate(own->reporter, (int64_t)(session->ungated_count - allowed), session->frames_swept,
                  own->last_read_lsn > sync_lsn ? awaited : NULL, now_us);
    session->ungated_count = 0;
    session->frames_swept = 0;
}

int64_t apply_session_monitor(struct apply_session *session, bool final)
{
    int64_t due_us = INT64_MAX;
    for (size_t i = 0; i < session->queue_count; i++) {
        const struct session_queue *queue = &session->queues[i];
        if (queue->row != NULL) {
            clock_wake_by(&due_us, reporter_monitor(queue->reporter, *session->group_state,
                                                    queue->row, final, clock_monotonic_us()));
        }
    }
    return due_us;
}
