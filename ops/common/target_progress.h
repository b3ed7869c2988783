/* What a group has left in its target, which need not exist yet. */
#ifndef OPS_COMMON_TARGET_PROGRESS_H
#define OPS_COMMON_TARGET_PROGRESS_H

#include "coordinator/stores.h"

bool target_progress_target_is_absent(const struct control *control,
                                      const struct group_state *group);

/* The queue's progress, counting all below its start as applied. Free it even after a failure. */
bool target_progress_read(const struct control *control, const struct group_state *group,
                          const struct queue_state *queue, int timeout_ms,
                          struct progress *progress, struct error *err);

#endif
