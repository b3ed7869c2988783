/* What a group has left in its target, which need not exist yet. */
#ifndef OPS_COMMON_FOOTPRINT_H
#define OPS_COMMON_FOOTPRINT_H

#include "coordinator/stores.h"

bool footprint_target_is_absent(const struct control *control, const struct group_view *view);

/* The queue's progress, counting all below its start as applied. Free it even after a failure. */
bool footprint_read(const struct control *control, const struct group_view *view,
                    const struct queue_view *queue, int timeout_ms, struct progress *progress,
                    struct error *err);

#endif
