#include "target/promotion.h"

#include "target/backend.h"

bool target_promote(struct target *target, const struct promotion_request *request,
                    struct arena *arena, struct promotion *promotion, struct error *err)
{
    *promotion = (struct promotion){0};
    return target->ops->promote == NULL ||
           target->ops->promote(target, request, arena, promotion, err);
}
