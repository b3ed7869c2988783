/* Stops a group's appliers or producers for the length of a command. */
#ifndef COORDINATOR_HOLD_H
#define COORDINATOR_HOLD_H

#include "coordinator/store/group_state.h"

/* A command's hold on a group: one at a time, ending when it is released or the command dies. */
struct hold;

/* HOLD_FROZEN or HOLD_PRODUCERS. Returns once everything running has acknowledged it. With leases,
 * HOLD_PRODUCERS also fences the producers that did not. It fences no applier. */
struct hold *hold_take(struct control *control, const char *group, enum hold_kind kind,
                       const char *purpose, int timeout_ms, struct error *err);

/* The lowest LSN at which a frozen group can settle: nothing above it is applied, copied or in
 * flight, by the acknowledgements and by the target's own progress. Where a commit could
 * still arrive unseen, it first raises every applier's epoch at the target. */
bool hold_floor(struct hold *hold, lsn_t *floor, struct error *err);

/* Lets the group run up to `lsn`, which is at or above the floor. */
bool hold_settle(struct hold *hold, lsn_t lsn, struct error *err);

/* Lets each held producer go on until all its queues have reached `lsn`. */
bool hold_feed_through(struct hold *hold, lsn_t lsn, struct error *err);

void hold_release(struct hold *hold);

#endif
