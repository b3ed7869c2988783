#include "targets/reading.h"

#include "targets/backend.h"

static bool can_read(const struct target *target, struct error *err)
{
    return target_supports(target, target->ops->read, "read", err);
}

bool target_view_begin(struct target *target, const struct routes *routes, struct error *err)
{
    if (!can_read(target, err) || !target->ops->read->view_begin(target, routes, err)) {
        target_rollback(target);
        return false;
    }
    return true;
}

bool target_view_is_copied(const struct target *target)
{
    return target->ops->read != NULL && target->ops->read->view_is_copied;
}

char *target_view_share(struct target *target, const char *folder, struct error *err)
{
    return target->ops->read->view_share(target, folder, err);
}

bool target_has_schema(const struct target *target)
{
    return !target->ops->traits.is_receiver;
}

bool target_stamp(struct target *target, int64_t *stamp, struct error *err)
{
    *stamp = 0;
    return !target_has_schema(target) ||
           (can_read(target, err) &&
            audit_stamp(target->ops->read->describer, target->db, stamp, err)) ||
           error_wrap(err, "reading the target's schema");
}

bool target_describe(struct target *target, int timeout_ms, struct facts *facts, struct error *err)
{
    if (!target_has_schema(target)) {
        return target->ops->load->list_tables(target, facts, err);
    }
    return (can_read(target, err) &&
            audit_describe(target->ops->read->describer, target->db, timeout_ms, facts, err)) ||
           error_wrap(err, "reading the target's schema");
}
