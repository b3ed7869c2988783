#include "applier/apply_session_stops.h"

#include "base/crash.h"
#include "base/log.h"
#include "base/lsn_text.h"

#include <string.h>

static void word_stop(const struct apply_session *session, lsn_t lsn, struct error *cause)
{
    const char *queue = session->options->queue;
    if (lsn != LSN_NONE) {
        error_record_context(cause, "queue %s stopped at LSN %s", queue, lsn_text(lsn).text);
    } else {
        error_record_context(cause, "queue %s stopped", queue);
    }
    if (session->options->mode != APPLIER_DRAIN) {
        const char *first = cause->hint[0] != '\0' ? cause->hint : "fix the cause";
        error_record_hint(cause, "%s%s then run: lockstep modify %s resume", first,
                          first[strlen(first) - 1] == ';' ? "" : ";", queue);
    }
}

void apply_session_note_damage(struct apply_session *session, const struct error *cause,
                               lsn_t sound_lsn)
{
    session->damage = *cause;
    session->damage_stored = false;
    error_record_context(&session->damage, "its store is damaged after LSN %s",
                         lsn_text(sound_lsn).text);
    word_stop(session, LSN_NONE, &session->damage);
}

static bool store_stop(struct apply_session *session, lsn_t lsn, const struct error *cause)
{
    bool stored = reporter_stop(session->reporter, lsn, cause) && CRASH_POINT("apply.stopped");
    if (stored && !apply_session_is_finite(session)) {
        log_error(cause);
    }
    return stored;
}

void apply_session_store_stops(struct apply_session *session)
{
    if (session->damage.kind != ERROR_NONE && !session->damage_stored) {
        session->damage_stored = store_stop(session, LSN_NONE, &session->damage);
    }
    const struct dispatch_state *state = dispatcher_state(session->dispatcher);
    if (state->stop.kind != ERROR_NONE) {
        session->refusal = state->stop;
        word_stop(session, state->stop_lsn, &session->refusal);
        if (store_stop(session, state->stop_lsn, &session->refusal)) {
            dispatcher_clear_stop(session->dispatcher);
        }
    }
}

void apply_session_note_resume(struct apply_session *session)
{
    if (!session->row->stopped && !apply_session_is_finite(session)) {
        session->refusal.kind = ERROR_NONE;
        session->damage.kind = session->damage_stored ? ERROR_NONE : session->damage.kind;
    }
}

/* A damaged queue is stopped too, but what lies before the damage is still applied. */
bool apply_session_is_halted(const struct apply_session *session)
{
    return session->refusal.kind != ERROR_NONE || apply_session_is_loading(session) ||
           (session->row->stopped && session->damage.kind == ERROR_NONE &&
            session->options->mode != APPLIER_DRAIN);
}

bool apply_session_check_stops(const struct apply_session *session, struct error *err)
{
    if (session->refusal.kind != ERROR_NONE) {
        *err = session->refusal;
        return false;
    }
    if (session->options->mode == APPLIER_DRAIN) {
        return true; /* Failover has already counted the damage, and checks where this ended. */
    }
    if (session->damage.kind != ERROR_NONE) {
        *err = session->damage;
        return false;
    }
    if (session->row->stopped) {
        error_record(err, ERROR_FAILED, "%s", session->row->last_error);
        return error_hint(err, "%s",
                          session->row->last_hint != NULL ? session->row->last_hint : "");
    }
    return true;
}
