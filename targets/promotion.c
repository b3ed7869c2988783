#include "targets/promotion.h"

#include "base/log.h"
#include "targets/backend.h"
#include "targets/translation.h"

/* They only take room, so one that a load is still using must not fail a failover. */
static void drop_shadows(struct target *target)
{
    struct error err = {0};
    if (!target_drop_shadows(target, NULL, &err)) {
        log_warning("the ranges of an unfinished load stay until the group is dropped: %s",
                    err.message);
    }
}

bool target_promote(struct target *target, const struct promotion_request *request,
                    struct arena *arena, struct promotion *promotion, struct error *err)
{
    *promotion = (struct promotion){0};
    bool ok = target->ops->promote == NULL ||
              (translation_carry_ids(target, request, err) &&
               target->ops->promote->run(target, request, arena, promotion, err) &&
               target_restore_objects(target, err));
    if (ok) {
        drop_shadows(target);
    }
    return ok;
}

bool target_restore_objects(struct target *target, struct error *err)
{
    const struct promote_ops *ops = target->ops->promote;
    return ops == NULL || ops->restore_objects == NULL || ops->restore_objects(target, err);
}

bool target_check_promotion(struct target *target, const struct routes *routes,
                            const struct facts *samples, struct error *err)
{
    return target->ops->promote == NULL ||
           target->ops->promote->check(target, routes, samples, err);
}

bool target_carry_sequences(struct target *target, const struct sequence_values *values,
                            bool rehearse, size_t *count, struct error *err)
{
    *count = 0;
    if (!target_supports(target, target->ops->promote, "promoted", err) ||
        !sql_begin(target->db, SQL_WRITE, err)) {
        return false;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < values->count; i++) {
        bool exists = false;
        ok = target->ops->promote->carry_sequence(target, &values->items[i], rehearse, &exists,
                                                  err) ||
             error_wrap(err, "sequence %s", values->items[i].name);
        *count += exists;
    }
    return sql_finish(target->db, ok, err);
}
