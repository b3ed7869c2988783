#include "coordinator/rules/barrier.h"

#include "base/text.h"
#include "coordinator/rules/rounds.h"
#include "message/table_origins.h"

bool barrier_is_ahead_of(const struct queue_state *queue, lsn_t lsn)
{
    return applied_as_published(queue) < lsn - 1;
}

const struct queue_state *barrier_waits_for(const struct group_state *group,
                                            const struct queue_state *own, lsn_t lsn)
{
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        bool is_short = barrier_is_ahead_of(queue, lsn);
        bool lacks_marker = lsn_max(queue->max_cmt_lsn, queue->start_lsn) < lsn;
        bool is_halted = queue->paused || queue->loading;
        if (!rounds_are_shared(group, own, queue) && (is_short || lacks_marker || is_halted)) {
            return queue;
        }
    }
    return NULL;
}

bool barrier_is_applied(const struct group_state *group, lsn_t lsn)
{
    for (size_t i = 0; i < group->queue_count; i++) {
        if (group->queues[i].start_lsn < lsn && group->queues[i].applied_lsn >= lsn) {
            return true;
        }
    }
    return false;
}

static bool is_reserved(const struct routes *routes, const struct facts_change *origins,
                        const char *name)
{
    bool is_named = false;
    for (size_t i = 0; !is_named && i < routes->count; i++) {
        is_named = routes_names(routes, &routes->items[i], name);
    }
    for (size_t i = 0; is_named && i < origins->count; i++) {
        if (text_equal(origins->items[i].value, name)) {
            return false;
        }
    }
    return is_named;
}

const struct queue_state *barrier_queue_of(const struct group_state *group,
                                           const struct facts_change *origins,
                                           const struct fact *table)
{
    if (table->value == NULL || routes_ignore(&group->routes, table->name)) {
        return NULL;
    }
    const struct queue_state *by_name = group_state_queue_of(group, table->name);
    if (text_equal(table->value, ORIGIN_NEW)) {
        return by_name != NULL ? by_name : &group->queues[0];
    }
    const struct queue_state *former = group_state_queue_of(group, table->value);
    return former == NULL || is_reserved(&group->routes, origins, table->name) ? by_name : former;
}
