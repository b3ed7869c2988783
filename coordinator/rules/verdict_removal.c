#include "coordinator/rules/verdict.h"

#include "base/lsn_text.h"
#include "base/mem.h"
#include "coordinator/rules/move.h"

char *verdict_on_removal(const struct group_state *group, const struct queue_state *queue,
                         const struct progress *progress, const lsn_t *ends)
{
    size_t index = (size_t)(queue - group->queues);
    bool has_tables = move_next(queue, ends[index]) != LSN_MAX;
    for (size_t i = 0; i < group->routes.count; i++) {
        has_tables |= group->routes.items[i].queue == index;
    }
    bool has_point = group->phase == GROUP_FAILED_OVER;
    lsn_t lsn = ends[index];
    if (has_point && progress->highest_lsn <= group->failover_lsn) {
        lsn = lsn_min(lsn, group->failover_lsn);
    }
    for (size_t i = 0; i < group->queue_count; i++) {
        if (i == index) {
            continue;
        }
        if (progress->diverged != NULL) {
            return mem_format("removed queue %s: %s", queue->name, progress->diverged);
        }
        lsn_t other = has_point ? group->failover_lsn : ends[i];
        if (has_tables && (other > lsn || other < progress->highest_lsn)) {
            return mem_format("queue %s was removed with its tables at LSN %s, while queue %s had "
                              "LSN %s",
                              queue->name, lsn_text(lsn).text, group->queues[i].name,
                              lsn_text(other).text);
        }
    }
    return NULL;
}
