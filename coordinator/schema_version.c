#include "coordinator/schema_version.h"

#include "base/mem.h"
#include "coordinator/rules/applied.h"
#include "coordinator/store/source_facts.h"
#include "targets/copies.h"

#include <stdlib.h>

struct fact schema_version_fact(const struct schema_version *version, struct arena *arena)
{
    return (struct fact){FACT_SCHEMA_VERSION, "", "",
                         arena_format(arena, "%" PRId64 " %" PRI_LSN " %" PRI_LSN " %" PRI_LSN,
                                      version->stamp, version->from_lsn, version->barrier_lsn,
                                      version->through_lsn)};
}

bool schema_version_find(const struct facts *facts, struct schema_version *version)
{
    const struct fact *fact = facts_find(facts, FACT_SCHEMA_VERSION, "", "");
    const char *text = fact != NULL ? fact->value : NULL;
    return fact_take_number(&text, &version->stamp) &&
           fact_take_number(&text, &version->from_lsn) &&
           fact_take_number(&text, &version->barrier_lsn) &&
           fact_take_number(&text, &version->through_lsn);
}

void schema_version_merge(struct schema_version *version, const struct schema_version *other)
{
    if (version->stamp == other->stamp) {
        version->from_lsn = lsn_min(version->from_lsn, other->from_lsn);
        version->barrier_lsn = lsn_max(version->barrier_lsn, other->barrier_lsn);
        version->through_lsn = lsn_max(version->through_lsn, other->through_lsn);
    }
}

bool schema_version_read(struct control *control, const char *group, int64_t stamp,
                         struct schema_version *version, bool *exists, struct error *err)
{
    static const char *const kinds[] = {FACT_SCHEMA_VERSION};
    struct facts stored = {0};
    bool ok = source_facts_read(control, group, kinds, 1, &stored, err);
    *exists = ok && schema_version_find(&stored, version);
    if (!*exists || version->stamp != stamp) {
        *version = SCHEMA_VERSION_UNSETTLED;
    }
    facts_free(&stored);
    return ok;
}

/* No queue passes a barrier before it is applied, so the furthest one speaks for all. */
bool schema_position_read(struct target *target, const struct group_state *group,
                          struct schema_position *position, struct error *err)
{
    *position = (struct schema_position){0};
    const char **names = (const char **)mem_zeroed(group->queue_count, sizeof *names);
    struct progress *progress = mem_zeroed(group->queue_count, sizeof *progress);
    for (size_t i = 0; i < group->queue_count; i++) {
        names[i] = group->queues[i].name;
    }
    bool ok = target_read_each_progress(target, names, group->queue_count, progress, err);
    for (size_t i = 0; i < group->queue_count; i++) {
        position->passed_lsn =
            lsn_max(position->passed_lsn, applied_through(&group->queues[i], &progress[i]));
        progress_free(&progress[i]);
    }
    free(progress);
    free((void *)names);
    struct table_copies copies = {0};
    ok = ok && target_read_copies(target, &copies, err);
    position->schema_lsn = table_copies_schema_lsn(&copies);
    position->passed_lsn = lsn_max(position->passed_lsn, position->schema_lsn);
    table_copies_free(&copies);
    return ok;
}

bool schema_position_has_reached(const struct schema_position *position,
                                 const struct schema_version *version)
{
    return lsn_max(version->from_lsn, version->barrier_lsn) <= position->passed_lsn;
}

bool schema_position_is_at(const struct schema_position *position,
                           const struct schema_version *version)
{
    return schema_position_has_reached(position, version) &&
           position->schema_lsn <= version->through_lsn;
}
