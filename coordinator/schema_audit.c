#include "coordinator/schema_audit.h"

#include "audit/compare.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/store/differences.h"
#include "coordinator/store/source_facts.h"
#include "coordinator/store/source_state.h"
#include "sources/source.h"
#include "targets/reading.h"

#include <stdlib.h>
#include <string.h>

bool schema_audit_applies(const struct group_state *group)
{
    return group->source != NULL && group->source_identity != NULL && !group->load_due &&
           group->phase != GROUP_FAILED_OVER && schema_audit_is_possible(group);
}

bool schema_audit_is_possible(const struct group_state *group)
{
    return !source_traits_by_identity(group->source_identity).only_streams;
}

const char *schema_audit_why_not(const struct group_state *group)
{
    return schema_audit_is_possible(group)
               ? "not audited yet: no capture has stored the source's schema"
               : "not audited: its source sends only rows, and no indexes, constraints or "
                 "sequences";
}

/* Capture stops tracking a table as soon as it reads its DROP or RENAME, which the target may never
 * get. So where it is ahead of the schema that is audited, a table that it does not track is left
 * behind only if an earlier audit has found that. */
struct tracking {
    struct source_state state;
    bool is_ahead;
    const struct facts *known;
};

static bool is_left_behind(const struct group_state *group, const struct tracking *tracking,
                           const char *table)
{
    size_t queue = 0;
    struct error ambiguous;
    if (object_list_has(&group->ignored_objects, "table", "", table)) {
        return false;
    }
    if (!routes_find(&group->routes, table, &queue, &ambiguous)) {
        return routes_match(&group->routes, table);
    }
    if (queue == ROUTE_IGNORED) {
        return false;
    }
    const struct source_state_table *tracked = source_state_table(&tracking->state, table);
    if (tracked != NULL) {
        return !tracked->loaded;
    }
    return !tracking->is_ahead ||
           facts_find(tracking->known, FACT_KNOWN_DIFFERENCE, "table", table) != NULL;
}

static bool list_unreplicated(const struct schema_audit *audit, const struct facts *source,
                              const struct facts *known, struct facts *differences,
                              struct error *err)
{
    struct tracking tracking = {.known = known};
    struct schema_version version;
    bool ok = source_state_read(audit->control, audit->group_state->name, &tracking.state, err);
    tracking.is_ahead =
        schema_version_find(source, &version) && tracking.state.routed_lsn > version.through_lsn;
    for (size_t i = 0; ok && i < source->count; i++) {
        const char *table = source->items[i].name;
        if (text_equal(source->items[i].kind, FACT_REPLICABLE) &&
            is_left_behind(audit->group_state, &tracking, table)) {
            const char *sentence = arena_format(
                &tracking.state.arena, "table %s is not replicated until you run: lockstep load %s",
                table, audit->group_state->name);
            facts_add(differences, (struct fact){FACT_DIFFERENCE, "table", table, sentence});
        }
    }
    source_state_free(&tracking.state);
    return ok;
}

static bool describe_target(const struct schema_audit *audit, int timeout_ms, struct facts *target,
                            struct error *err)
{
    return !target_has_schema(audit->target) ||
           target_describe(audit->target, timeout_ms, target, err);
}

static bool compare(const struct schema_audit *audit, const struct facts *source,
                    const struct facts *target, const struct facts *known,
                    struct facts *differences, struct error *err)
{
    const struct audit_scope scope = {&audit->group_state->routes,
                                      &audit->group_state->ignored_objects,
                                      &audit->group_state->ignored_columns};
    bool ok = list_unreplicated(audit, source, known, differences, err);
    if (ok && target_has_schema(audit->target)) {
        audit_compare(&scope, source, target, differences);
    }
    return ok;
}

/* PostgreSQL fires no event trigger for these. A trigger of no table is an event trigger. */
static bool is_never_logged(const struct facts *source, const struct fact *difference)
{
    const char *kind = difference->parent;
    return text_equal(facts_find(source, FACT_DIALECT, "", "")->value, "postgresql") &&
           (text_equal(kind, "setting") || text_equal(kind, "database") ||
            (text_equal(kind, "trigger") && strchr(difference->name, '.') == NULL));
}

static void keep_unexplained(const struct facts *source, const struct facts *known,
                             const struct facts *found, struct facts *differences)
{
    for (size_t i = 0; i < found->count; i++) {
        const struct fact *difference = &found->items[i];
        if (is_never_logged(source, difference) ||
            facts_find(known, FACT_KNOWN_DIFFERENCE, difference->parent, difference->name)) {
            facts_add(differences, *difference);
        }
    }
}

/* A statement that is being replayed can keep the target from being read for hours. */
static void repeat_known(const struct facts *known, struct facts *differences)
{
    for (size_t i = 0; i < known->count; i++) {
        const struct fact *fact = &known->items[i];
        facts_add(differences,
                  (struct fact){FACT_DIFFERENCE, fact->parent, fact->name, fact->value});
    }
}

static bool compare_versions(const struct schema_audit *audit, const struct facts *source,
                             const struct schema_version *version, struct facts *target,
                             struct facts *differences, struct error *err)
{
    static const char *const kinds[] = {FACT_KNOWN_DIFFERENCE};
    struct facts known = {0};
    struct facts found = {0};
    struct schema_position before;
    struct schema_position after;
    if (!schema_position_read(audit->target, audit->group_state, &before, err)) {
        return false;
    }
    bool is_at = schema_position_is_at(&before, version);
    struct error cause = {0};
    bool is_read = describe_target(audit, is_at ? audit->timeout_ms : 0, target, &cause);
    bool ok = schema_position_read(audit->target, audit->group_state, &after, err) &&
              source_facts_read(audit->control, audit->group_state->name, kinds, 1, &known, err);
    is_at = ok && is_at && schema_position_is_at(&after, version);
    if (ok && is_read && is_at) {
        ok = compare(audit, source, target, &known, differences, err);
    } else if (ok && is_read) {
        ok = compare(audit, source, target, &known, &found, err);
        keep_unexplained(source, &known, &found, differences);
    } else if (ok && !is_at && (cause.kind == ERROR_HELD || after.schema_lsn > before.schema_lsn)) {
        repeat_known(&known, differences);
    } else if (ok) {
        *err = cause;
        ok = false;
    }
    facts_free(&found);
    facts_free(&known);
    return ok;
}

/* In one read, so that the version is that of the rest. */
static bool read_stored(const struct schema_audit *audit, struct facts *stored, struct error *err)
{
    const char **kinds = (const char **)mem_zeroed(audit_kind_count + 1, sizeof *kinds);
    memcpy((void *)kinds, (const void *)audit_kinds, audit_kind_count * sizeof *kinds);
    kinds[audit_kind_count] = FACT_SCHEMA_VERSION;
    bool ok = source_facts_read(audit->control, audit->group_state->name, kinds,
                                audit_kind_count + 1, stored, err);
    free((void *)kinds);
    return ok;
}

/* A stored column that the live source lacks has just become a former one. */
static bool add_former(const struct schema_audit *audit, bool is_live, struct facts *source,
                       struct error *err)
{
    struct facts known = {0};
    const char **kinds = (const char **)arena_alloc(&known.arena, audit_kind_count, sizeof *kinds);
    size_t count = 0;
    for (size_t i = 0; i < audit_kind_count; i++) {
        kinds[count] = audit_former_kind(audit_kinds[i]);
        count += kinds[count] != NULL;
    }
    kinds[count] = "column";
    bool ok = source_facts_read(audit->control, audit->group_state->name, kinds, count + is_live,
                                &known, err);
    for (size_t i = 0; i < known.count; i++) {
        const struct fact *fact = &known.items[i];
        if (text_equal(fact->kind, "column")) {
            facts_add(source,
                      (struct fact){audit_former_kind("column"), fact->parent, fact->name, ""});
        } else if (*fact->value == '\0') {
            facts_add(source, *fact);
        }
    }
    facts_sort(source);
    facts_free(&known);
    return ok;
}

bool schema_audit_list(const struct schema_audit *audit, struct facts *live,
                       struct facts *differences, struct error *err)
{
    struct facts stored = {0};
    struct facts target = {0};
    struct facts *source = live != NULL ? live : &stored;
    struct schema_version version;
    bool ok = (live != NULL || read_stored(audit, &stored, err)) &&
              add_former(audit, live != NULL, source, err);
    if (ok && facts_find(source, FACT_DIALECT, "", "") != NULL) {
        ok = schema_version_find(source, &version)
                 ? compare_versions(audit, source, &version, &target, differences, err)
                 : describe_target(audit, audit->timeout_ms, &target, err) &&
                       compare(audit, source, &target, &(struct facts){0}, differences, err);
    }
    facts_free(&target);
    facts_free(&stored);
    return ok;
}

char *schema_audit_sentence(const struct group_state *group, const struct facts *differences)
{
    char *named = differences_summary(differences);
    char *sentence = named == NULL ? NULL
                                   : mem_format("the schemas differ: %s; " SCHEMA_AUDIT_ADVICE
                                                "; to list all: lockstep check %s",
                                                named, group->name);
    free(named);
    return sentence;
}
