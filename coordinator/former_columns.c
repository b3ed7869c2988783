/* The source's catalog forgets a dropped column, which the target would then seem to have added. */
#include "coordinator/schema_audit.h"

#include "audit/describe.h"
#include "base/map.h"
#include "base/text.h"
#include "coordinator/store/source_facts.h"

#include <string.h>

static const char *const column_kind[] = {"column"};

/* Those of a table that is gone altogether need no remembering. */
static void find_dropped(const struct facts *stored, const struct facts *wanted,
                         struct facts *dropped)
{
    struct map tables = {0};
    for (size_t i = 0; i < wanted->count; i++) {
        const struct fact *fact = &wanted->items[i];
        map_put(&tables, fact->parent, strlen(fact->parent), &tables);
    }
    for (size_t i = 0; i < stored->count; i++) {
        const struct fact *old = &stored->items[i];
        if (map_get(&tables, old->parent, strlen(old->parent)) != NULL &&
            facts_find(wanted, old->kind, old->parent, old->name) == NULL) {
            facts_add(dropped, (struct fact){FACT_FORMER_COLUMN, old->parent, old->name, ""});
        }
    }
    map_free(&tables, NULL);
}

/* They are written first, so a crash cannot lose one. */
bool schema_audit_store(struct control *control, const char *group,
                        const struct facts_change *change, struct error *err)
{
    struct facts stored = {0};
    struct facts wanted = {0};
    struct facts dropped = {0};
    bool ok = !text_is_among(*column_kind, change->kinds, change->kind_count) ||
              source_facts_read(control, group, column_kind, 1, &stored, err);
    for (size_t i = 0; stored.count > 0 && i < change->count; i++) {
        facts_add(&wanted, change->items[i]);
    }
    facts_sort(&wanted);
    find_dropped(&stored, &wanted, &dropped);
    const struct facts_change kept = {.items = dropped.items, .count = dropped.count};
    ok = ok && (kept.count == 0 || source_facts_write(control, group, &kept, err)) &&
         source_facts_write(control, group, change, err);
    facts_free(&dropped);
    facts_free(&wanted);
    facts_free(&stored);
    return ok;
}
