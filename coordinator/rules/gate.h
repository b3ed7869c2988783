/* Decides how far a queue may apply. No I/O.
 *
 * Invariant: until a failover stores its point, a synchronized queue's limit never exceeds another
 * synchronized queue's published LSN. */
#ifndef COORDINATOR_RULES_GATE_H
#define COORDINATOR_RULES_GATE_H

#include "coordinator/rules/applied.h"

/* What keeps a queue from applying all that it has published. */
enum gate_cause {
    GATE_OPEN, /* Nothing. */
    GATE_SIBLING,
    GATE_PAUSED,
    GATE_LOADING,
    GATE_HALTED_SIBLING, /* One that shares its rounds is paused, stopped or loading. */
    GATE_MOVE,           /* Another has yet to apply the last changes of tables that it gave up. */
    GATE_APPLYUPTO,
    GATE_CLEARING, /* `applyupto` is a time, and the next transactions may be later. */
    GATE_STEP,
    GATE_HOLD,
    GATE_FAILOVER,
};

struct gate_limit {
    lsn_t lsn; /* Inclusive. LSN_NONE while it or its rounds are halted or frozen. */
    enum gate_cause cause;
    /* The queue to blame, borrowed from the group state: always with GATE_MOVE and the two causes
     * that are a sibling, and with GATE_STEP or GATE_CLEARING if there is one. Else NULL. */
    const char *waiting_for;
};

struct gate_limit gate_limit_for(const struct group_state *group, const struct queue_state *queue);

/* The synchronized queue that has published least, whose `max_cmt_lsn` is the safe LSN; NULL if
 * none is synchronized. */
const struct queue_state *gate_most_behind(const struct group_state *group);

/* Limits in source time. Commit times do not quite rise with LSNs, so a time means the point just
 * before the first transaction, in LSN order on any queue, that is later. */

/* What reading one queue, or several, from some LSN on has shown about a time. */
struct gate_time_bound {
    lsn_t through;  /* No transaction up to here is later than the time. */
    lsn_t last_lsn; /* The highest transaction seen that is not later; LSN_NONE if none was. */
    lsn_t late_lsn; /* The first seen that is; LSN_NONE if none was. */
    int64_t late_time_us;
};

void gate_merge_bounds(struct gate_time_bound *time_bound, const struct gate_time_bound *other);

struct gate_cut {
    lsn_t lsn;
    bool is_final; /* A later transaction comes next, so no more reading can raise it. */
};

/* How far a group may go, by what was read above `after`. It is never below that. */
struct gate_cut gate_cut_at(const struct gate_time_bound *time_bound, lsn_t after);

/* Whether `applyupto` is a time whose LSN is not known yet. */
bool gate_is_clearing(const struct group_state *group);

/* Whether every queue has published LSNs that are not cleared: above *after, through *limit. */
bool gate_clearing_is_due(const struct group_state *group, lsn_t *after, lsn_t *limit);

/* Whether step mode's next round can begin. It then starts above *after, and may go no further
 * than *limit. */
bool gate_round_is_due(const struct group_state *group, lsn_t *after, lsn_t *limit);

#endif
