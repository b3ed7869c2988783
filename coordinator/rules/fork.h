/* Whether a group can go on at a promoted standby of its source. No I/O.
 *
 * The old and the new history are the same up to the fork. Above it they use the same LSNs for
 * different transactions, so a queue that has heard of such an LSN, if only by a heartbeat, would
 * pass over the new history's, and may hold some that the source has lost. */
#ifndef COORDINATOR_RULES_FORK_H
#define COORDINATOR_RULES_FORK_H

#include "base/error.h"
#include "coordinator/rules/group_state.h"

/* How far the group has taken the old history. */
struct fork_facts {
    const lsn_t *queue_lsns; /* Where each queue ends; or NULL to go by what is published. */
    lsn_t copy_lsn;          /* The newest snapshot that a copy or a slot starts from. */
};

/* ERROR_INCONSISTENT if the group has anything from above the fork. */
bool fork_check(const struct group_state *group, const struct fork_facts *facts, lsn_t fork_lsn,
                struct error *err);

#endif
