#include "targets/ordering.h"

#include "targets/backend.h"
#include "targets/missing_tables.h"

#include <xxhash.h>

bool target_ordering(struct target *target, const struct table *table, struct ordering *ordering,
                     struct error *err)
{
    *ordering = (struct ordering){0};
    /* A truncate whose table may not exist yet has no identity to go by, so it goes alone. */
    return missing_tables_create_ahead(target, table, &ordering->reacts, err) &&
           (ordering->reacts || target->ops->ordering(target, table, ordering, err));
}

static bool hash_part(const struct key_part *part, const struct value *value, uint64_t *hash)
{
    bool is_text = value->kind == VALUE_TEXT;
    if (!part->is_integer) {
        *hash = is_text ? XXH3_64bits_withSeed(value->data, value->size, *hash) : 0;
        return is_text;
    }
    int64_t number = 0;
    if (!ordering_read_integer(value, &number)) {
        return false;
    }
    *hash = XXH3_64bits_withSeed(&number, sizeof number, *hash);
    return true;
}

static const struct value *value_of(const struct key_part *part, const struct value *values,
                                    const struct value *before)
{
    const struct value *value = &values[part->column];
    return value->kind == VALUE_ABSENT && before != NULL ? &before[part->column] : value;
}

static bool hash_parts(const struct ordering *ordering, size_t first, size_t count,
                       const struct value *values, const struct value *before, uint64_t *hash)
{
    /* Seeds that are close would give close numbers in different indexes the same hash. */
    *hash = (uint64_t)ordering->identity + first * UINT64_C(0x9E3779B97F4A7C15);
    for (size_t i = first; i < first + count; i++) {
        if (!hash_part(&ordering->parts[i], value_of(&ordering->parts[i], values, before), hash)) {
            return false;
        }
    }
    return count > 0;
}

bool ordering_hash(const struct ordering *ordering, const struct value *values,
                   const struct value *before, uint64_t *hash)
{
    return hash_parts(ordering, 0, ordering->part_count, values, before, hash);
}

static bool has_null(const struct key_part *parts, size_t count, const struct change *change)
{
    for (size_t i = 0; i < count; i++) {
        if (value_of(&parts[i], change->row, change->key)->kind == VALUE_NULL) {
            return true;
        }
    }
    return false;
}

size_t ordering_hash_change(const struct ordering *ordering, const struct change *change,
                            uint64_t hashes[ORDERING_MAX_HASHES])
{
    size_t size = ordering->index_count > 0 ? ordering->index_sizes[0] : ordering->part_count;
    size_t count = 0;
    if (change->key != NULL &&
        !hash_parts(ordering, 0, size, change->key, NULL, &hashes[count++])) {
        return 0;
    }
    if (change->row == NULL) {
        return count;
    }
    if (!hash_parts(ordering, 0, size, change->row, change->key, &hashes[count])) {
        return 0;
    }
    count += count == 0 || hashes[1] != hashes[0];
    for (size_t i = 1, first = size; i < ordering->index_count; i++, first += size) {
        size = ordering->index_sizes[i];
        /* A value with a NULL in it equals no other. */
        if (!has_null(&ordering->parts[first], size, change) &&
            !hash_parts(ordering, first, size, change->row, change->key, &hashes[count++])) {
            return 0;
        }
    }
    return count;
}
