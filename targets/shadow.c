#include "targets/shadow.h"

#include "base/mem.h"
#include "targets/backend.h"

#include <stdlib.h>

static const struct shadow_ops *ops_of(const struct target *target)
{
    return target->ops->load != NULL ? target->ops->load->shadow : NULL;
}

bool target_shadow_open(struct target *target, struct shadow *shadow,
                        const struct url_scheme *source_scheme, struct error *err)
{
    return ops_of(target) == NULL || ops_of(target)->open(target, shadow, source_scheme, err);
}

bool target_shadow_fill(struct target *target, const struct shadow *shadow,
                        struct block_range range, struct error *err)
{
    return ops_of(target)->fill(target, shadow, range, err);
}

bool target_shadow_swap(struct target *target, const struct shadow *shadow, bool replace,
                        bool *swapped, struct error *err)
{
    *swapped = false;
    if (shadow->storage == NULL) {
        return true;
    }
    target->copying = mem_strdup(shadow->table->table.name);
    bool ok = ops_of(target)->swap(target, shadow, replace, swapped, err);
    if (!*swapped) {
        target_rollback(target);
    }
    return ok;
}

bool target_shadow_read(struct target *target, const struct shadow *shadow,
                        const struct rows_sink *sink, struct error *err)
{
    return ops_of(target)->read(target, shadow, sink, err);
}

bool target_drop_shadows(struct target *target, const struct shadow_filter *filter,
                         struct error *err)
{
    return ops_of(target) == NULL || ops_of(target)->drop(target, filter, err);
}
