/* Ends a wait that only an operator could bring to its goal: the load, capture or applier that it
 * needs has ended with an error on record, and none has taken its place. */
#ifndef OPS_WAIT_REFUSAL_H
#define OPS_WAIT_REFUSAL_H

#include "coordinator/store/group_state.h"

/* Start from {0}. */
struct refusal_watch {
    int64_t look_at_us;
    int sightings; /* In a row. */
};

/* `queue` is the one that is furthest from `lsn`, or NULL while there is no LSN to wait for. Fails
 * once a refusal has stood for three seconds: a process that is just starting may clear it. */
bool refusal_watch_check(struct refusal_watch *watch, struct control *control,
                         const struct group_state *group, const struct queue_state *queue,
                         lsn_t lsn, struct error *err);

#endif
