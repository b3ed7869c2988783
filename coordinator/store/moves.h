/* Changes to a queue's tables, and the record of those that move: see coordinator/rules/move.h.
 * Both functions are for inside a write. */
#ifndef COORDINATOR_STORE_MOVES_H
#define COORDINATOR_STORE_MOVES_H

#include "coordinator/store/group_state.h"

/* Makes the changes in order, as of `lsn`, at which every queue of the group must end. A name or
 * glob that is added is taken from any other queue that has it. */
bool moves_reroute(struct control *control, const char *queue, const struct route_change *changes,
                   size_t count, lsn_t lsn, struct error *err);

/* Records that the queue gave up tables at `lsn`. */
bool moves_add(struct control *control, const char *queue, lsn_t lsn, struct error *err);

#endif
