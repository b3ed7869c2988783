#include "ops/status/reads.h"

#include "base/text.h"
#include "coordinator/rules/plain_reads.h"
#include "coordinator/store/differences.h"

static bool is_parallel(const struct control *control, const struct group_state *group)
{
    struct url url = {0};
    struct error unresolved;
    bool parallel =
        control_resolve(control, group->target, &url, &unresolved) && target_traits(&url).parallel;
    url_free(&url);
    return parallel;
}

bool status_reads_explain(struct control *control, const struct status_findings *findings,
                          struct arena *arena, struct group_status *status, struct error *err)
{
    const struct group_state *group = findings->scan->group_state;
    struct plain_reads_facts facts = {
        .queues = findings->scan->facts,
        .target_is_unreadable = findings->target_error != NULL,
        .target_is_parallel = is_parallel(control, group),
    };
    struct facts marks = {0};
    bool ok = group->source == NULL || facts.target_is_unreadable ||
              (control_is_locked(control, ROLE_LOADER, group->name, &facts.is_rewriting, err) &&
               differences_read_marked(control, group, &marks, err));
    for (size_t i = 0; i < marks.count && facts.differing_table == NULL; i++) {
        if (text_equal(marks.items[i].parent, MARK_ROWS)) {
            facts.differing_table = marks.items[i].name;
        }
    }
    struct plain_reads reads = plain_reads_judge(group, &facts);
    status->reads = plain_reads_cause_name(reads.cause);
    status->reads_reason =
        reads.cause != READS_CONSISTENT ? arena_strdup(arena, reads.reason) : NULL;
    facts_free(&marks);
    return ok;
}
