#include "targets/reading.h"

#include "targets/backend.h"

bool target_view_begin(struct target *target, const struct routes *routes, struct error *err)
{
    if (!target->ops->view_begin(target, routes, err)) {
        target_rollback(target);
        return false;
    }
    return true;
}

bool target_view_is_copied(const struct target *target)
{
    return target->ops->view_is_copied;
}

char *target_view_share(struct target *target, const char *folder, struct error *err)
{
    return target->ops->view_share(target, folder, err);
}
