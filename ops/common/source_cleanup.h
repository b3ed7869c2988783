/* The source's part in removing a queue or a group. A source that fails is an error unless `force`,
 * which logs what is left there instead. Both are safe to repeat. */
#ifndef OPS_COMMON_SOURCE_CLEANUP_H
#define OPS_COMMON_SOURCE_CLEANUP_H

#include "coordinator/store/group_state.h"

/* Leaves the source alone unless some queue of the group has a slot of its own. */
bool remove_queue_slot(struct control *control, const struct group_state *group, const char *queue,
                       bool force, struct error *err);

bool remove_from_source(struct control *control, const struct group_state *group, bool force,
                        struct error *err);

/* Warns that the source goes on keeping its log, and says what ends that. */
void remove_source_log_steps(const struct control *control, const struct group_state *group);

#endif
