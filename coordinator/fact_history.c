/* What has to be kept of the stored facts when newer ones replace them. */
#include "coordinator/schema_audit.h"

#include "audit/describe.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/schema_version.h"
#include "coordinator/store/samples.h"
#include "coordinator/store/source_facts.h"

#include <string.h>

/* How old a backup of the target can be, and still have its leftover objects named. */
#define REMEMBERED_US (US_PER_SECOND * 90 * 24 * 3600)

/* The source's catalog forgets a dropped object, which the target would then seem to have added. A
 * former object with an empty value counts in the audit: a column at once, and any other once the
 * group starts anew, since its DROP may have been lost. Until then the value is when it went. */
struct history {
    const char *kind;
    bool starts_anew;
    int64_t now_us;
    const char *now;
    struct facts stored; /* Of that kind, and the former ones. */
    struct facts changes;
};

/* The columns of a table that is gone altogether need no remembering. */
static void remember_dropped(struct history *history, const struct facts *wanted)
{
    bool is_column = text_equal(history->kind, "column");
    struct map tables = {0};
    for (size_t i = 0; is_column && i < wanted->count; i++) {
        const struct fact *fact = &wanted->items[i];
        map_put(&tables, fact->parent, strlen(fact->parent), &tables);
    }
    for (size_t i = 0; i < history->stored.count; i++) {
        const struct fact *old = &history->stored.items[i];
        if (text_equal(old->kind, history->kind) &&
            facts_find(wanted, old->kind, old->parent, old->name) == NULL &&
            (!is_column || map_get(&tables, old->parent, strlen(old->parent)) != NULL)) {
            facts_add(&history->changes,
                      (struct fact){audit_former_kind(old->kind), old->parent, old->name,
                                    is_column || history->starts_anew ? "" : history->now});
        }
    }
    map_free(&tables, NULL);
}

/* The digest outdates the audit's stored outcome. */
static void count_or_forget(struct history *history)
{
    for (size_t i = 0; i < history->stored.count; i++) {
        const struct fact *old = &history->stored.items[i];
        int64_t gone_us = 0;
        if (facts_find(&history->stored, history->kind, old->parent, old->name) != NULL ||
            !text_to_int64(old->value, strlen(old->value), &gone_us)) {
            continue;
        }
        if (history->starts_anew) {
            facts_add(&history->changes, (struct fact){old->kind, old->parent, old->name, ""});
            facts_add(&history->changes, (struct fact){FACT_DIGEST, "", old->kind, history->now});
        } else if (history->now_us - gone_us > REMEMBERED_US) {
            facts_add(&history->changes, (struct fact){old->kind, old->parent, old->name, NULL});
        }
    }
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

static bool keep_dropped_of(struct control *control, const struct group_state *group,
                            const char *kind, struct facts *wanted, struct error *err)
{
    const char *const kinds[] = {kind, audit_former_kind(kind)};
    struct history history = {kind, !group->loaded_once, .now_us = control_now_us(control)};
    bool ok = source_facts_read(control, group->name, kinds, COUNT_OF(kinds), &history.stored, err);
    if (ok) {
        history.now = arena_format(&history.changes.arena, "%" PRId64, history.now_us);
        remember_dropped(&history, wanted);
        count_or_forget(&history);
        facts_add_all(wanted, &history.changes);
    }
    facts_free(&history.changes);
    facts_free(&history.stored);
    return ok;
}

static bool keep_dropped(struct control *control, const char *name,
                         const struct facts_change *change, struct facts *wanted, struct error *err)
{
    struct group_state *group = NULL; /* A change of samples alone needs none. */
    bool ok = true;
    for (size_t i = 0; ok && i < change->kind_count; i++) {
        if (audit_former_kind(change->kinds[i]) != NULL) {
            group = group != NULL ? group : group_state_load(control, name, err);
            ok = group != NULL && keep_dropped_of(control, group, change->kinds[i], wanted, err);
        }
    }
    group_state_free(group);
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
              keep_dropped(control, group, change, &wanted, err) &&
              (!removes_samples(change) || keep_samples(control, group, change, &wanted, err));
    const struct facts_change whole = {wanted.items, wanted.count, change->kinds,
                                       change->kind_count};
    ok = ok && source_facts_write(control, group, &whole, err);
    facts_free(&wanted);
    return ok;
}
