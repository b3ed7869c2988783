/* What keeps a held group from reaching the LSN of a still. */
#ifndef OPS_COMMON_CONSISTENT_SNAPSHOT_OBSTACLE_H
#define OPS_COMMON_CONSISTENT_SNAPSHOT_OBSTACLE_H

#include "coordinator/store/group_state.h"

/* Refuses a group that is at no one LSN whatever it applies. */
bool consistent_snapshot_check_group(const struct group_state *view, struct error *err);

/* Puts in `why` the reason that a queue, if it is short of `lsn`, has not got there. The kind is
 * ERROR_TIMEOUT if waiting may help. Ask before reading its progress: a process that is found gone
 * has then done all that it will. */
void consistent_snapshot_find_obstacle(struct control *control, const struct group_state *view,
                                       const struct queue_state *queue, lsn_t lsn,
                                       struct error *why);

#endif
