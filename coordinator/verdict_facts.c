#include "coordinator/verdict_facts.h"

#include "base/mem.h"
#include "base/text.h"
#include "coordinator/store/differences.h"
#include "targets/large_objects.h"

#include <stdlib.h>

bool verdict_facts_read_progress(struct target *target, const struct group_state *group,
                                 struct verdict_queue *facts, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        progress_free(&facts[i].progress);
        ok = target_read_progress(target, group->queues[i].name, &facts[i].progress, err);
    }
    return ok;
}

void verdict_facts_place_copies(const struct group_state *group, const struct table_copies *copies,
                                struct verdict_queue *facts)
{
    for (size_t i = 0; i < group->queue_count; i++) {
        facts[i].latest_copy = NULL;
    }
    for (size_t i = 0; i < copies->count; i++) {
        const struct table_copy *copy = &copies->items[i];
        size_t queue = ROUTE_IGNORED;
        struct error unclaimed;
        if (text_equal(copy->table, LARGE_OBJECTS_COPY) && group->queue_count > 0) {
            queue = 0; /* They belong to none, and any one holds the group back. */
        } else if (text_equal(copy->table, SCHEMA_COPY) ||
                   !routes_find(&group->routes, copy->table, &queue, &unclaimed)) {
            continue;
        }
        if (queue != ROUTE_IGNORED) {
            const struct table_copy **latest = &facts[queue].latest_copy;
            *latest = *latest == NULL || copy->lsn > (*latest)->lsn ? copy : *latest;
        }
    }
}

const char *verdict_facts_lost_copy(const struct group_state *group,
                                    const struct source_state *state,
                                    const struct table_copies *copies)
{
    for (size_t i = 0; i < state->table_count; i++) {
        const struct source_state_table *table = &state->tables[i];
        if (table->copied && table_copies_find(copies, table->name) == NULL &&
            group_state_queue_of(group, table->name) != NULL) {
            return table->name;
        }
    }
    return NULL;
}

/* A difference in the schema comes first, since it can be the others' cause. */
bool verdict_facts_read_differences(const struct schema_audit *audit, bool afresh,
                                    struct schema_outcome *outcome, struct error *err)
{
    const struct group_state *group = audit->group_state;
    *outcome = (struct schema_outcome){.is_audited = true};
    if (group->source == NULL) {
        return true;
    }
    struct facts marks = {0};
    bool ok = (group->load_due || group->phase == GROUP_FAILED_OVER ||
               schema_audit_read(audit, afresh, outcome, err)) &&
              differences_read_marked(audit->control, group, &marks, err);
    char *marked = differences_summary(&marks);
    if (marked != NULL) {
        char *schema = outcome->sentence;
        outcome->sentence =
            schema != NULL ? mem_format("%s; also, %s", schema, marked) : mem_strdup(marked);
        free(schema);
    }
    free(marked);
    facts_free(&marks);
    return ok;
}
