/* The fence of sources/source.h, at a database that the control store names. */
#ifndef OPS_COMMON_WRITE_FENCE_H
#define OPS_COMMON_WRITE_FENCE_H

#include "coordinator/store/control.h"
#include "sources/source.h"

/* A target that cannot be a source has no fence to lift. */
bool write_fence(const struct control *control, const char *database,
                 enum write_fence_action action, int timeout_ms, struct error *err);

bool write_fence_at(const struct url *database, enum write_fence_action action, int timeout_ms,
                    struct error *err);

#endif
