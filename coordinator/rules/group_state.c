#include "coordinator/rules/group_state.h"

#include "base/text.h"

const struct queue_state *group_state_queue(const struct group_state *group, const char *name)
{
    for (size_t i = 0; i < group->queue_count; i++) {
        if (text_equal(group->queues[i].name, name)) {
            return &group->queues[i];
        }
    }
    return NULL;
}

const struct queue_state *group_state_queue_of(const struct group_state *group, const char *table)
{
    size_t queue = ROUTE_IGNORED;
    struct error unclaimed;
    bool claimed = routes_find(&group->routes, table, &queue, &unclaimed) && queue != ROUTE_IGNORED;
    return claimed ? &group->queues[queue] : NULL;
}

bool group_state_awaits_load(const struct group_state *group)
{
    bool awaits = group->load_due;
    for (size_t i = 0; i < group->queue_count; i++) {
        awaits = awaits || group->queues[i].loading;
    }
    return awaits;
}

bool group_state_skips(const struct queue_state *queue, lsn_t lsn)
{
    for (size_t i = 0; i < queue->skip_count && queue->skips[i] <= lsn; i++) {
        if (queue->skips[i] == lsn) {
            return true;
        }
    }
    return false;
}
