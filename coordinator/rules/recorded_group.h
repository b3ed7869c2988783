/* What a failover needs of the control store, as facts that a target can keep. No I/O. */
#ifndef COORDINATOR_RULES_RECORDED_GROUP_H
#define COORDINATOR_RULES_RECORDED_GROUP_H

#include "base/lsn_text.h"
#include "coordinator/rules/group_state.h"
#include "message/facts.h"

struct recorded_group {
    /* Only what the verdict and a promotion read. It has failed over only if that finished: short
     * of the stored point, the target may still be at an earlier one. */
    struct group_state state;
    enum lsn_format lsn_format;
    const char *forced_reason; /* Of that failover. */
    const char *lost_copy;     /* These two are as in verdict_queue. */
    const char *difference;
};

/* Adds to `facts`, and sorts them. */
void recorded_group_to_facts(const struct recorded_group *group, struct facts *facts);

/* The result borrows from `facts`, which are sorted, and is allocated in their arena. */
struct recorded_group recorded_group_from_facts(const char *name, struct facts *facts);

/* The LSN at which the fact says that the queue `fact->parent` gave up tables; or LSN_NONE. */
lsn_t recorded_group_move(const struct fact *fact);

#endif
