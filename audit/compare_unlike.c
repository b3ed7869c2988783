/* Between SQLite and PostgreSQL, the target must have each table and its stored columns. */
#include "audit/comparison.h"

#include "base/text.h"

#include <string.h>

static bool is_replicable(const struct comparison *comparison, const char *table)
{
    return side_find(&comparison->source, FACT_REPLICABLE, "", table) != NULL;
}

static bool is_needed(const struct comparison *comparison, const struct fact *fact)
{
    if (text_equal(fact->kind, "table")) {
        return is_replicable(comparison, fact->name);
    }
    return text_equal(fact->kind, "column") && is_replicable(comparison, fact->parent) &&
           side_find_parent(&comparison->target, fact->parent) != NULL &&
           strstr(fact->value, "GENERATED ALWAYS AS (") == NULL;
}

void compare_unlike(const struct comparison *comparison)
{
    const struct facts *source = comparison->source.facts;
    for (size_t i = 0; i < source->count; i++) {
        const struct fact *fact = &source->items[i];
        if (is_needed(comparison, fact) &&
            side_find(&comparison->target, fact->kind, fact->parent, fact->name) == NULL) {
            comparison_report(comparison, fact, NULL);
        }
    }
}
