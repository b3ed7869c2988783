#include "ops/common/write_fence.h"

bool write_fence_at(const struct url *database, enum write_fence_action action, int timeout_ms,
                    struct error *err)
{
    return (action == WRITE_FENCE_LIFT && source_traits(database).name == NULL) ||
           source_fence(database, action, timeout_ms, err);
}

bool write_fence(const struct control *control, const char *database,
                 enum write_fence_action action, int timeout_ms, struct error *err)
{
    struct url url = {0};
    bool ok = control_resolve(control, database, &url, err) &&
              write_fence_at(&url, action, timeout_ms, err);
    url_free(&url);
    return ok;
}
