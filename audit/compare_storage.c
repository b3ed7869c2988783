/* Rows that are written under the wrong type, or into the wrong partitions, stay wrong when the
 * schema is corrected afterwards, and no audit would show that. */
#include "audit/comparison.h"

#include "base/text.h"

#include <string.h>

static bool is_table(const struct fact *fact)
{
    return fact != NULL && text_equal(fact->kind, "table");
}

static void check_table(const struct comparison *comparison, const struct fact *table,
                        bool may_lack_partitions)
{
    const struct fact *found = side_find_parent(&comparison->target, table->name);
    bool differs =
        found != NULL
            ? side_find(&comparison->target, "table", table->parent, table->name) == NULL ||
                  !text_equal(found->value, table->value)
            : !may_lack_partitions && side_find_parent(&comparison->target, table->parent) != NULL;
    if (differs) {
        comparison_report(comparison, table, found);
    }
}

/* A partition's columns have the types of its table's. */
static bool is_retyped(const struct comparison *comparison, const struct fact *fact,
                       const struct fact *found)
{
    if (!text_equal(fact->kind, "column")) {
        return text_equal(fact->kind, "type") && !text_equal(fact->value, found->value);
    }
    const struct fact *table = side_find_parent(&comparison->source, fact->parent);
    return is_table(table) && *table->parent == '\0' && !comparison_has_same_type(fact, found);
}

/* The same names in another order: columns may have exchanged them. */
static bool is_reordered(const struct comparison *comparison, const struct fact *fact,
                         const struct fact *found)
{
    return text_equal(fact->kind, FACT_COLUMN_ORDER) && !text_equal(fact->value, found->value) &&
           is_table(side_find_parent(&comparison->source, fact->parent));
}

/* Its name stays when its table is renamed, and no other table's part can be made under it. */
static bool has_unique_name(const struct fact *part)
{
    return text_equal(part->kind, "index") || text_equal(part->kind, "sequence") ||
           (text_equal(part->kind, "constraint") && (text_starts_with(part->value, "PRIMARY KEY") ||
                                                     text_starts_with(part->value, "UNIQUE")));
}

/* The parts, by name, that the source's tables have lost and the target's still have. */
static void find_lost_parts(const struct comparison *comparison, const struct facts *earlier,
                            struct map *lost)
{
    const struct facts *target = comparison->target.facts;
    for (const struct fact *part = target->items; part < target->items + target->count; part++) {
        const struct fact *table =
            has_unique_name(part) ? side_find_parent(&comparison->target, part->parent) : NULL;
        if (is_table(table) && audit_had(earlier, table) &&
            side_find(&comparison->source, part->kind, part->parent, part->name) == NULL) {
            map_put(lost, part->name, strlen(part->name), (void *)part);
        }
    }
}

/* A table may also take the place of another. An index alone does not show that, since its name can
 * simply have been used again. */
static bool came_with_table(const struct comparison *comparison, const struct fact *part)
{
    return side_find_parent(&comparison->target, part->parent) == NULL ||
           (!text_equal(part->kind, "index") &&
            side_find(&comparison->target, part->kind, part->parent, part->name) == NULL);
}

static void check_not_renamed(const struct comparison *comparison, const struct map *lost,
                              const struct fact *part)
{
    const struct fact *old =
        has_unique_name(part) ? map_get(lost, part->name, strlen(part->name)) : NULL;
    if (old != NULL && is_table(side_find_parent(&comparison->source, part->parent)) &&
        came_with_table(comparison, part) && comparison_covers(comparison, part)) {
        const char *sentence =
            arena_format(&comparison->differences->arena,
                         "table %s seems to have been renamed to %s", old->parent, part->parent);
        facts_add(comparison->differences,
                  (struct fact){FACT_DIFFERENCE, "table", part->parent, sentence});
    }
}

void audit_compare_storage(const struct audit_scope *scope, const struct facts *source,
                           const struct facts *earlier, const struct facts *target,
                           bool may_lack_partitions, struct facts *differences)
{
    struct comparison comparison = {.scope = scope, .differences = differences};
    struct map lost = {0};
    side_init(&comparison.source, source);
    side_init(&comparison.target, target);
    find_lost_parts(&comparison, earlier, &lost);
    bool is_alike = comparison.source.folds_case == comparison.target.folds_case;
    for (const struct fact *fact = source->items; fact < source->items + source->count; fact++) {
        const struct fact *found =
            side_find(&comparison.target, fact->kind, fact->parent, fact->name);
        if (is_alike && is_table(fact)) {
            check_table(&comparison, fact, may_lack_partitions);
        } else if (is_alike && found != NULL &&
                   (is_retyped(&comparison, fact, found) ||
                    is_reordered(&comparison, fact, found))) {
            comparison_report(&comparison, fact, found);
        }
        check_not_renamed(&comparison, &lost, fact);
    }
    facts_sort(differences);
    map_free(&lost, NULL);
    side_free(&comparison.source);
    side_free(&comparison.target);
}
