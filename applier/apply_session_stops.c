#include "applier/apply_session_stops.h"

#include "base/crash.h"
#include "base/log.h"
#include "base/lsn_text.h"
#include "coordinator/rules/repair_hint.h"

#include <string.h>

static void word_stop(const struct apply_session *session, const char *queue, lsn_t lsn,
                      struct error *cause)
{
    if (lsn != LSN_NONE) {
        error_record_context(cause, "queue %s stopped at LSN %s", queue, lsn_text(lsn).text);
    } else {
        error_record_context(cause, "queue %s stopped", queue);
    }
    repair_hint_fit(*session->group_state, cause->hint, sizeof cause->hint);
    if (session->options->mode != APPLIER_DRAIN) {
        const char *first = cause->hint[0] != '\0' ? cause->hint : "fix the cause";
        error_record_hint(cause, "%s%s then run: lockstep modify %s resume", first,
                          first[strlen(first) - 1] == ';' ? "" : ";", queue);
    }
}

void apply_session_note_damage(struct apply_session *session, struct session_queue *queue,
                               const struct error *cause, lsn_t sound_lsn)
{
    queue->damage = *cause;
    queue->damage_stored = false;
    error_record_context(&queue->damage, "its store is damaged after LSN %s",
                         lsn_text(sound_lsn).text);
    word_stop(session, queue->name, LSN_NONE, &queue->damage);
}

static bool store_stop(const struct apply_session *session, struct session_queue *queue, lsn_t lsn,
                       const struct error *cause)
{
    bool stored = reporter_stop(queue->reporter, lsn, cause) && CRASH_POINT("apply.stopped");
    if (stored && !apply_session_is_finite(session)) {
        log_error(cause);
    }
    return stored;
}

static void add_ways_round_barrier(const struct apply_session *session, const char *queue,
                                   lsn_t lsn, struct error *cause)
{
    const struct work *barrier = scheduler_next_barrier(session->scheduler);
    if (barrier != NULL && barrier->lsn == lsn) {
        error_record_hint(
            cause,
            "%s%sor skip the whole transaction with: lockstep modify %s skiptrans=%s; or "
            "fail over to just before it with: lockstep failover %s --before-ddl",
            cause->hint, cause->hint[0] != '\0' ? "; " : "", queue, lsn_text(lsn).text,
            session->group);
    }
}

void apply_session_store_stops(struct apply_session *session)
{
    for (size_t i = 0; i < session->queue_count; i++) {
        struct session_queue *queue = &session->queues[i];
        if (queue->damage.kind != ERROR_NONE && !queue->damage_stored) {
            queue->damage_stored = store_stop(session, queue, LSN_NONE, &queue->damage);
        }
    }
    if (session->role == SESSION_FOLLOWER) {
        return;
    }
    const struct dispatch_state *state = dispatcher_state(session->dispatcher);
    if (state->stop.kind != ERROR_NONE) {
        struct session_queue *queue = &session->queues[state->stop_queue];
        queue->refusal = state->stop;
        word_stop(session, queue->name, state->stop_lsn, &queue->refusal);
        add_ways_round_barrier(session, queue->name, state->stop_lsn, &queue->refusal);
        if (store_stop(session, queue, state->stop_lsn, &queue->refusal)) {
            dispatcher_clear_stop(session->dispatcher);
        }
    }
}

void apply_session_note_resume(struct apply_session *session)
{
    for (size_t i = 0; !apply_session_is_finite(session) && i < session->queue_count; i++) {
        struct session_queue *queue = &session->queues[i];
        if (!queue->row->stopped) {
            queue->refusal.kind = ERROR_NONE;
            queue->damage.kind = queue->damage_stored ? ERROR_NONE : queue->damage.kind;
        }
    }
}

bool apply_session_is_loading(const struct apply_session *session)
{
    for (size_t i = 0; session->role != SESSION_DRAIN && i < session->queue_count; i++) {
        if (session->queues[i].row->loading) {
            return true;
        }
    }
    return false;
}

static const struct error *find_refusal(const struct apply_session *session)
{
    for (size_t i = 0; i < session->queue_count; i++) {
        if (session->queues[i].refusal.kind != ERROR_NONE) {
            return &session->queues[i].refusal;
        }
    }
    return NULL;
}

/* A damaged queue is stopped too, but its own applier still applies what lies before the damage. */
bool apply_session_is_halted(const struct apply_session *session)
{
    for (size_t i = 0; session->role != SESSION_DRAIN && i < session->queue_count; i++) {
        const struct session_queue *queue = &session->queues[i];
        bool goes_on = queue->damage.kind != ERROR_NONE && session->role != SESSION_FOLLOWER;
        if (queue->row->stopped && !goes_on) {
            return true;
        }
    }
    return find_refusal(session) != NULL || apply_session_is_loading(session);
}

bool apply_session_check_stops(const struct apply_session *session, struct error *err)
{
    const struct session_queue *own = session->own;
    const struct error *refusal = find_refusal(session);
    if (refusal != NULL) {
        *err = *refusal;
        return false;
    }
    if (session->role == SESSION_DRAIN) {
        return true; /* Failover checks where this ended. */
    }
    if (own->damage.kind != ERROR_NONE) {
        *err = own->damage;
        return false;
    }
    if (own->row->stopped) {
        error_record(err, ERROR_FAILED, "%s", own->row->last_error);
        return error_hint(err, "%s", own->row->last_hint != NULL ? own->row->last_hint : "");
    }
    return true;
}
