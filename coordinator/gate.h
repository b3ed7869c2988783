/* Decides how far a queue may apply. No I/O.
 *
 * Invariant: until a failover stores its point, a synchronized queue's limit never exceeds another
 * synchronized queue's published LSN. */
#ifndef COORDINATOR_GATE_H
#define COORDINATOR_GATE_H

#include "coordinator/view.h"

/* What keeps a queue from applying all that it has published. */
enum gate_cause {
    GATE_OPEN, /* Nothing. */
    GATE_SIBLING,
    GATE_PAUSED,
    GATE_LOADING,
    GATE_APPLYUPTO,
    GATE_HOLD,
    GATE_FAILOVER,
};

struct gate_limit {
    lsn_t lsn; /* Inclusive. LSN_NONE while paused, loading or frozen. */
    enum gate_cause cause;
    const char *waiting_for; /* With GATE_SIBLING, the queue; borrowed from the view. Else NULL. */
};

struct gate_limit gate_limit_for(const struct group_view *view, const struct queue_view *queue);

/* The synchronized queue that has published least, whose `max_cmt_lsn` is the safe LSN; NULL if
 * none is synchronized. */
const struct queue_view *gate_most_behind(const struct group_view *view);

#endif
