/* What has to be kept of the stored facts when newer ones replace them. */
#include "coordinator/schema_audit.h"

#include "audit/describe.h"
#include "base/map.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/schema_version.h"
#include "coordinator/store/samples.h"
#include "coordinator/store/source_facts.h"

#include <string.h>

/* The source's catalog forgets a dropped column, which the target would then seem to have added.
 * Those of a table that is gone altogether need no remembering. */
static void keep_dropped_columns(const struct facts *stored, struct facts *wanted)
{
    struct map tables = {0};
    struct facts dropped = {0};
    for (size_t i = 0; i < wanted->count; i++) {
        const struct fact *fact = &wanted->items[i];
        map_put(&tables, fact->parent, strlen(fact->parent), &tables);
    }
    for (size_t i = 0; i < stored->count; i++) {
        const struct fact *old = &stored->items[i];
        if (text_equal(old->kind, "column") &&
            map_get(&tables, old->parent, strlen(old->parent)) != NULL &&
            facts_find(wanted, old->kind, old->parent, old->name) == NULL) {
            facts_add(&dropped, (struct fact){FACT_FORMER_COLUMN, old->parent, old->name, ""});
        }
    }
    facts_add_all(wanted, &dropped);
    facts_free(&dropped);
    map_free(&tables, NULL);
}

static bool is_removed(const struct facts_change *change, const struct facts *wanted,
                       const struct fact *old)
{
    const struct fact *fact = facts_find(wanted, old->kind, old->parent, old->name);
    return fact != NULL ? fact->value == NULL
                        : text_is_among(old->kind, change->kinds, change->kind_count);
}

/* A failover may come to lie below the statement that dropped or renamed a sampled object. */
static void keep_removed_samples(const struct group_state *group, const struct facts *stored,
                                 const struct facts_change *change, struct facts *wanted)
{
    struct sampled_moment moment = {0};
    (void)sample_find_moment(wanted, &moment);
    struct facts former = {0};
    for (size_t i = 0; i < stored->count; i++) {
        const struct fact *old = &stored->items[i];
        if (samples_is_named(old) && is_removed(change, wanted, old)) {
            const char *value =
                arena_format(&former.arena, "%" PRI_LSN " %s", moment.lsn, old->value);
            facts_add(&former, (struct fact){FACT_FORMER_SAMPLE, old->kind, old->name, value});
        } else if (text_equal(old->kind, FACT_FORMER_SAMPLE) &&
                   samples_former_value(group, old) == NULL &&
                   facts_find(stored, old->parent, "", old->name) == NULL) {
            facts_add(&former, (struct fact){old->kind, old->parent, old->name, NULL});
        }
    }
    facts_add_all(wanted, &former);
    facts_free(&former);
}

static bool removes_samples(const struct facts_change *change)
{
    bool removes = text_is_among(FACT_SEQUENCE, change->kinds, change->kind_count);
    for (size_t i = 0; !removes && i < change->count; i++) {
        removes = samples_is_named(&change->items[i]) && change->items[i].value == NULL;
    }
    return removes;
}

static bool keep_samples(struct control *control, const char *name,
                         const struct facts_change *change, struct facts *wanted, struct error *err)
{
    static const char *const kinds[] = {FACT_SEQUENCE, FACT_POPULATED, FACT_FORMER_SAMPLE,
                                        FACT_SCHEMA_VERSION};
    struct facts stored = {0};
    struct group_state *group = group_state_load(control, name, err);
    bool ok =
        group != NULL && source_facts_read(control, name, kinds, COUNT_OF(kinds), &stored, err);
    if (ok && facts_find(&stored, FACT_SCHEMA_VERSION, "", "") != NULL) {
        keep_removed_samples(group, &stored, change, wanted);
    }
    facts_free(&stored);
    group_state_free(group);
    return ok;
}

static bool keep_columns(struct control *control, const char *group, struct facts *wanted,
                         struct error *err)
{
    static const char *const kinds[] = {"column"};
    struct facts stored = {0};
    bool ok = source_facts_read(control, group, kinds, 1, &stored, err);
    keep_dropped_columns(&stored, wanted);
    facts_free(&stored);
    return ok;
}

static bool merge_version(struct control *control, const char *group, struct facts *wanted,
                          struct error *err)
{
    struct schema_version version;
    struct schema_version stored;
    bool exists = false;
    if (!schema_version_find(wanted, &version)) {
        return true;
    }
    if (!schema_version_read(control, group, version.stamp, &stored, &exists, err)) {
        return false;
    }
    schema_version_merge(&version, &stored);
    ptrdiff_t index = facts_find(wanted, FACT_SCHEMA_VERSION, "", "") - wanted->items;
    wanted->items[index] = schema_version_fact(&version, &wanted->arena);
    return true;
}

bool schema_audit_store(struct control *control, const char *group,
                        const struct facts_change *change, struct error *err)
{
    struct facts wanted = {0};
    for (size_t i = 0; i < change->count; i++) {
        facts_add(&wanted, change->items[i]);
    }
    facts_sort(&wanted);
    bool ok = merge_version(control, group, &wanted, err) &&
              (!text_is_among("column", change->kinds, change->kind_count) ||
               keep_columns(control, group, &wanted, err)) &&
              (!removes_samples(change) || keep_samples(control, group, change, &wanted, err));
    const struct facts_change whole = {wanted.items, wanted.count, change->kinds,
                                       change->kind_count};
    ok = ok && source_facts_write(control, group, &whole, err);
    facts_free(&wanted);
    return ok;
}
