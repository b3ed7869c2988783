/* What stops a queue, damage to its store or a refusal by the target, from the moment it is met
 * until the operator resumes. */
#ifndef APPLIER_APPLY_SESSION_STOPS_H
#define APPLIER_APPLY_SESSION_STOPS_H

#include "applier/apply_session_state.h"

/* The queue cannot be read past `sound_lsn`. */
void apply_session_note_damage(struct apply_session *session, struct session_queue *queue,
                               const struct error *cause, lsn_t sound_lsn);

/* Writes to the control store the stops that it does not have yet. */
void apply_session_store_stops(struct apply_session *session);

/* After the group state is read: forgets the stops that the operator has lifted. */
void apply_session_note_resume(struct apply_session *session);

/* Whether one of its queues waits for a load. */
bool apply_session_is_loading(const struct apply_session *session);

/* Whether nothing may be dispatched. */
bool apply_session_is_halted(const struct apply_session *session);

/* What a run with an end has to say of a stop, its own or an earlier one. */
bool apply_session_check_stops(const struct apply_session *session, struct error *err);

#endif
