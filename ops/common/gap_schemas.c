#include "ops/common/gap_schemas.h"

#include "audit/compare.h"
#include "base/mem.h"
#include "base/text.h"
#include "capture/schema_facts.h"
#include "coordinator/store/differences.h"
#include "coordinator/store/source_facts.h"
#include "targets/reading.h"

#include <stdlib.h>

static bool is_postgres(const struct facts *description)
{
    const struct fact *dialect = facts_find(description, FACT_DIALECT, "", "");
    return dialect != NULL && text_equal(dialect->value, "postgresql");
}

bool gap_schemas_read(struct gap_schemas *schemas, struct control *control, struct source *source,
                      struct target *target, int timeout_ms, struct error *err)
{
    const char *const kinds[] = {"table",      audit_former_kind("table"),
                                 "column",     audit_former_kind("column"),
                                 "constraint", "index"};
    bool is_logged = false;
    bool ok = schema_facts_is_logged(source, &is_logged, err) &&
              source_describe(source, timeout_ms, &schemas->source, err) &&
              (target == NULL || target_describe(target, timeout_ms, &schemas->target, err)) &&
              source_facts_read(control, schemas->group->name, kinds, COUNT_OF(kinds),
                                &schemas->earlier, err);
    schemas->is_alterable =
        is_logged && is_postgres(&schemas->source) && is_postgres(&schemas->target);
    return ok;
}

void gap_schemas_free(struct gap_schemas *schemas)
{
    facts_free(&schemas->source);
    facts_free(&schemas->target);
    facts_free(&schemas->earlier);
    *schemas = (struct gap_schemas){0};
}

bool gap_schemas_target_lacks(const struct gap_schemas *schemas, const struct fact *fact)
{
    return facts_find(&schemas->target, fact->kind, fact->parent, fact->name) == NULL;
}

/* A table that was made or renamed in the gap would be left out, and no audit would miss it. */
bool gap_schemas_check_claimed(const struct gap_schemas *schemas, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < schemas->source.count; i++) {
        const struct fact *table = &schemas->source.items[i];
        size_t queue = 0;
        ok = !text_equal(table->kind, FACT_REPLICABLE) ||
             routes_find(&schemas->group->routes, table->name, &queue, err);
    }
    return ok;
}

bool gap_schemas_check_storage(const struct gap_schemas *schemas, bool may_lack_partitions,
                               struct error *err)
{
    const struct group_state *group = schemas->group;
    const struct audit_scope scope = {&group->routes, &group->ignored_objects, NULL};
    struct facts differences = {0};
    audit_compare_storage(&scope, &schemas->source, &schemas->earlier, &schemas->target,
                          may_lack_partitions, &differences);
    char *named = differences_summary(&differences);
    bool ok = named == NULL;
    if (!ok) {
        error_record(err, ERROR_INCONSISTENT, GAP_SCHEMAS_MISSED ": %s", named);
        error_record_hint(err, "then run the same command again; list a difference that is "
                               "meant in ignore_objects");
    }
    free(named);
    facts_free(&differences);
    return ok;
}
