#include "ops/common/diagnosis.h"

#include "base/mem.h"
#include "coordinator/stores.h"

#include <stdlib.h>

#define STORE_TIMEOUT_MS 5000

struct obstacle_facts *diagnosis_read(struct control *control, const struct group_state *group,
                                      struct error *err)
{
    struct obstacle_facts *facts = mem_zeroed(group->queue_count, sizeof *facts);
    bool supervised = false;
    bool ok = control_is_locked(control, ROLE_SUPERVISOR, group->name, &supervised, err);
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        facts[i].supervised = supervised;
        facts[i].received_lsn = queue->max_cmt_lsn;
        ok =
            control_is_locked(control, ROLE_APPLIER, queue->name, &facts[i].applier_running, err) &&
            control_is_locked(control, ROLE_PRODUCER, queue->name, &facts[i].producer_running, err);
    }
    if (!ok) {
        free(facts);
        return NULL;
    }
    return facts;
}

struct obstacle diagnosis_explain(struct control *control, const struct group_state *group,
                                  struct obstacle_facts *facts, const struct queue_state *queue,
                                  lsn_t lsn)
{
    struct obstacle obstacle = obstacle_find(group, facts, queue, lsn);
    struct queue_info info;
    if (obstacle.cause != OBSTACLE_NO_PRODUCER ||
        !stores_queue_info(control, group, queue, STORE_TIMEOUT_MS, &info, &obstacle.why)) {
        return obstacle;
    }
    facts[queue - group->queues].received_lsn = info.complete_lsn;
    return obstacle_find(group, facts, queue, lsn);
}
