#include "targets/postgres/rules.h"

#include "base/text.h"

#include <string.h>

static bool is_integer(const struct pg_column *column)
{
    return column->family == PG_INTEGER && !column->is_array;
}

/* Whether rows can be found through the index by arrays of the source's values. */
static bool read_key(const struct pg_plan *plan, const struct pg_index *index, struct ordering *key)
{
    if (index->predicate != NULL || index->deferrable || index->exclusion ||
        index->part_count > ORDERING_MAX_PARTS) {
        return false;
    }
    for (size_t i = 0; i < index->part_count; i++) {
        const struct pg_column *column = index->parts[i].column;
        size_t at = 0;
        while (at < plan->source->column_count && plan->columns[at].target != column) {
            at++;
        }
        if (column == NULL || at == plan->source->column_count || column->generated ||
            column->is_array || (column->family == PG_OTHER && !column->equal_is_same) ||
            !text_equal(index->parts[i].comparison, "OPERATOR(pg_catalog.=)")) {
            return false;
        }
        key->parts[i] = (struct key_part){at, is_integer(column)};
    }
    key->part_count = index->part_count;
    return true;
}

/* Whether two spellings are always two keys. Most types have several for one value, of which a
 * source with that very type uses one. */
static bool is_exact(const struct pg_index_part *part, const char *source_type)
{
    const struct pg_column *column = part->column;
    if (part->collation[0] != '\0' && !text_starts_with(part->collation, " COLLATE pg_catalog.")) {
        return false; /* Only a user's own can be nondeterministic. */
    }
    bool is_same_type = text_equal(column->type, source_type);
    if (column->family == PG_PADDED) {
        return is_same_type && column->modifier >= 0;
    }
    return column->equal_is_same && (is_integer(column) || column->family == PG_VARCHAR ||
                                     text_equal(column->type, "text") || is_same_type);
}

void pg_rules_derive(struct pg_plan *plan)
{
    const struct pg_layout *layout = &plan->layout;
    struct fold_rules *rules = &plan->rules;
    const struct pg_index *index = layout->indexes;
    while (index != NULL && !read_key(plan, index, &rules->key)) {
        index = index->next;
    }
    plan->key_index = index;
    bool exact = index != NULL;
    for (size_t i = 0; exact && i < index->part_count; i++) {
        exact = is_exact(&index->parts[i], plan->source->columns[rules->key.parts[i].column].type);
    }
    rules->may_reorder = exact && layout->indexes->next == NULL;
    rules->may_merge = exact && !layout->judges_rows;

    /* A passing value could collide in a unique index, or be too long for any. */
    bool *pinned = arena_alloc(&plan->arena, plan->source->column_count + 1, sizeof *pinned);
    for (size_t i = 0; i < plan->source->column_count; i++) {
        const struct pg_column *column = plan->columns[i].target;
        pinned[i] = column == NULL || plan->columns[i].is_unique || column->in_unbounded_index;
    }
    for (size_t i = 0; i < rules->key.part_count; i++) {
        pinned[rules->key.parts[i].column] = false;
    }
    rules->pinned = pinned;
}
