/* What the control store knows of a gap that `verify --repair` is mending. From the first of these
 * writes to the last, the group is `mending`: no producer feeds it, no applier has a session, and
 * it counts as not loaded. Each is durable, raises the generation, and is safe to repeat. */
#ifndef COORDINATOR_STORE_MEND_STATE_H
#define COORDINATOR_STORE_MEND_STATE_H

#include "coordinator/store/group_state.h"

/* Also fences the appliers' publishing, and makes the group count as not set up at its source. */
bool mend_state_begin(struct control *control, const char *group, const char *cause,
                      int64_t *generation, struct error *err);

/* Before the queues are emptied: forgets every LSN that told of what they held. */
bool mend_state_forget_lsns(struct control *control, const char *group, struct error *err);

/* The target and every queue are at `lsn`, and capture is to go on from there. */
bool mend_state_end(struct control *control, const char *group, lsn_t lsn, struct error *err);

#endif
