#include "capture/column_facts.h"

#include "base/text.h"
#include "db/portable_json.h"
#include "message/column_splits.h"

#include <jansson.h>
#include <stdlib.h>

/* Such a fact names its table as SQL, and may name a partition, so the effects decide. */
static bool is_ignored_value(const struct column_list *list, const struct schema_change *change,
                             const struct fact *fact)
{
    for (size_t i = 0; text_equal(fact->kind, "missing value") && i < change->effect_count; i++) {
        const struct schema_effect *effect = &change->effects[i];
        if (effect->kind == EFFECT_COLUMN_ADDED && text_equal(effect->name, fact->name) &&
            column_list_has(list, effect->table, effect->name)) {
            return true;
        }
    }
    return false;
}

static const char *description_without_values(const struct column_list *list,
                                              const struct fact *fact, struct arena *arena)
{
    json_t *table = json_loads(fact->value, 0, NULL);
    json_t *columns = json_object_get(table, "columns");
    bool had_any = false;
    for (size_t i = 0; i < json_array_size(columns); i++) {
        json_t *column = json_array_get(columns, i);
        const char *name = json_string_value(json_object_get(column, "name"));
        had_any |= name != NULL && column_list_has(list, fact->name, name) &&
                   json_object_del(column, "missing") == 0;
    }
    char *text = had_any ? json_dumps(table, JSON_COMPACT) : NULL;
    const char *kept = had_any ? arena_strdup(arena, text) : fact->value;
    free(text);
    json_decref(table);
    return kept;
}

const struct schema_change *column_facts_rewrite(const struct column_list *list,
                                                 const struct schema_change *change,
                                                 struct arena *arena)
{
    const struct column_list splits = column_splits_of_all(list, arena);
    struct fact *facts = arena_alloc(arena, change->fact_count + splits.count, sizeof *facts);
    size_t count = 0;
    for (size_t i = 0; i < change->fact_count; i++) {
        struct fact fact = change->facts[i];
        if (text_equal(fact.kind, FACT_TABLE_AFTER)) {
            fact.value = description_without_values(list, &fact, arena);
        }
        if (!is_ignored_value(list, change, &fact)) {
            facts[count++] = fact;
        }
    }
    for (size_t i = 0; i < splits.count; i++) {
        facts[count++] =
            (struct fact){FACT_IGNORED_COLUMN, splits.items[i].table, splits.items[i].name, ""};
    }
    struct schema_change *rewritten = arena_alloc(arena, 1, sizeof *rewritten);
    *rewritten = *change;
    rewritten->facts = facts;
    rewritten->fact_count = count;
    return rewritten;
}
