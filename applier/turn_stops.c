#include "applier/turn_stops.h"

#include "base/crash.h"
#include "base/log.h"

#include <string.h>

static void word_stop(const struct turn *turn, lsn_t lsn, struct error *cause)
{
    const char *queue = turn->options->queue;
    if (lsn != LSN_NONE) {
        error_record_context(cause, "queue %s stopped at LSN %" PRI_LSN, queue, lsn);
    } else {
        error_record_context(cause, "queue %s stopped", queue);
    }
    if (turn->options->mode != APPLIER_DRAIN) {
        const char *first = cause->hint[0] != '\0' ? cause->hint : "remove the cause";
        error_record_hint(cause, "%s%s then run: lockstep modify %s resume", first,
                          first[strlen(first) - 1] == ';' ? "" : ";", queue);
    }
}

void turn_note_damage(struct turn *turn, const struct error *cause, lsn_t sound_lsn)
{
    turn->damage = *cause;
    turn->damage_stored = false;
    error_record_context(&turn->damage, "its store is damaged after LSN %" PRI_LSN, sound_lsn);
    word_stop(turn, LSN_NONE, &turn->damage);
}

static bool store_stop(struct turn *turn, lsn_t lsn, const struct error *cause)
{
    bool stored = reporter_stop(turn->reporter, lsn, cause) && CRASH_POINT("apply.stopped");
    if (stored && !turn_is_finite(turn)) {
        log_error(cause);
    }
    return stored;
}

void turn_store_stops(struct turn *turn)
{
    if (turn->damage.kind != ERROR_NONE && !turn->damage_stored) {
        turn->damage_stored = store_stop(turn, LSN_NONE, &turn->damage);
    }
    const struct dispatch_state *state = dispatcher_state(turn->dispatcher);
    if (state->stop.kind != ERROR_NONE) {
        turn->refusal = state->stop;
        word_stop(turn, state->stop_lsn, &turn->refusal);
        if (store_stop(turn, state->stop_lsn, &turn->refusal)) {
            dispatcher_clear_stop(turn->dispatcher);
        }
    }
}

void turn_note_resume(struct turn *turn)
{
    if (!turn->row->stopped && !turn_is_finite(turn)) {
        turn->refusal.kind = ERROR_NONE;
        turn->damage.kind = turn->damage_stored ? ERROR_NONE : turn->damage.kind;
    }
}

/* A damaged queue is stopped too, but what lies before the damage is still applied. */
bool turn_is_halted(const struct turn *turn)
{
    return turn->refusal.kind != ERROR_NONE || turn_is_loading(turn) ||
           (turn->row->stopped && turn->damage.kind == ERROR_NONE &&
            turn->options->mode != APPLIER_DRAIN);
}

bool turn_check_stops(const struct turn *turn, struct error *err)
{
    if (turn->refusal.kind != ERROR_NONE) {
        *err = turn->refusal;
        return false;
    }
    if (turn->options->mode == APPLIER_DRAIN) {
        return true; /* Failover has already counted the damage, and checks where this ended. */
    }
    if (turn->damage.kind != ERROR_NONE) {
        *err = turn->damage;
        return false;
    }
    if (turn->row->stopped) {
        error_record(err, ERROR_FAILED, "%s", turn->row->last_error);
        return error_hint(err, "%s", turn->row->last_hint != NULL ? turn->row->last_hint : "");
    }
    return true;
}
