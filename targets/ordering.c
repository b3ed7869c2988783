#include "targets/ordering.h"

#include "base/text.h"
#include "targets/backend.h"

#include <xxhash.h>

bool target_ordering(struct target *target, const struct table *table, struct ordering *ordering,
                     struct error *err)
{
    *ordering = (struct ordering){0};
    return target->ops->ordering(target, table, ordering, err);
}

static bool hash_part(const struct key_part *part, const struct value *value, uint64_t *hash)
{
    bool is_text = value->kind == VALUE_TEXT;
    if (!part->is_integer) {
        *hash = is_text ? XXH3_64bits_withSeed(value->data, value->size, *hash) : 0;
        return is_text;
    }
    int64_t number = 0;
    if (value->kind == VALUE_INT) {
        number = value->integer;
    } else if (!is_text || !text_to_int64(value->data, value->size, &number)) {
        return false;
    }
    *hash = XXH3_64bits_withSeed(&number, sizeof number, *hash);
    return true;
}

bool ordering_hash(const struct ordering *ordering, const struct value *values,
                   const struct value *before, uint64_t *hash)
{
    *hash = (uint64_t)ordering->identity;
    for (size_t i = 0; i < ordering->part_count; i++) {
        const struct key_part *part = &ordering->parts[i];
        const struct value *value = &values[part->column];
        if (value->kind == VALUE_ABSENT && before != NULL) {
            value = &before[part->column];
        }
        if (!hash_part(part, value, hash)) {
            return false;
        }
    }
    return ordering->part_count > 0;
}
