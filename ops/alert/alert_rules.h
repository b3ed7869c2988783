/* Which alerts begin and end, given a group's status and those that are firing. No I/O. */
#ifndef OPS_ALERT_ALERT_RULES_H
#define OPS_ALERT_ALERT_RULES_H

#include "coordinator/store/alerts.h"
#include "ops/status/status.h"

struct alert_change {
    struct alert alert;
    bool firing;
    const char *text;
    const char *hint; /* NULL if there is none. */
    lsn_t lsn;        /* Of a stall, what the queue has applied; otherwise LSN_NONE. */
};

struct alert_changes {
    struct alert_change *items;
    size_t count;
};

/* The result lives in `arena`, and borrows nothing. */
struct alert_changes alert_decide(const struct group_status *group, const struct alert_state *state,
                                  struct arena *arena);

/* Whether an earlier look called for the same change. One look can catch an applier that is just
 * starting, or a store that is locked for a moment; a queue that moves between two is not stalled.
 */
bool alert_is_confirmed(const struct alert_change *change, const struct alert_changes *earlier);

#endif
