/* What stops a queue, damage to its store or a refusal by the target, from the moment it is met
 * until the operator resumes. */
#ifndef APPLIER_TURN_STOPS_H
#define APPLIER_TURN_STOPS_H

#include "applier/turn_state.h"

/* The queue cannot be read past `sound_lsn`. */
void turn_note_damage(struct turn *turn, const struct error *cause, lsn_t sound_lsn);

/* Writes to the control store the stops that it does not have yet. */
void turn_store_stops(struct turn *turn);

/* After the view is read: forgets the stops that the operator has lifted. */
void turn_note_resume(struct turn *turn);

/* Whether nothing may be dispatched. */
bool turn_is_halted(const struct turn *turn);

/* What a run with an end has to say of a stop, its own or an earlier one. */
bool turn_check_stops(const struct turn *turn, struct error *err);

#endif
