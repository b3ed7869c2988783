#include "coordinator/rules/move.h"

#include "base/text.h"
#include "coordinator/rules/rounds.h"

static bool has_route(const struct routes *routes, const struct route *route)
{
    for (size_t i = 0; i < routes->count; i++) {
        if (routes->items[i].queue == route->queue &&
            text_equal(routes->items[i].pattern, route->pattern)) {
            return true;
        }
    }
    return false;
}

static bool has_new_rival(const struct routes *before, const struct routes *after,
                          const struct route *route)
{
    for (size_t i = 0; i < after->count; i++) {
        const struct route *rival = &after->items[i];
        if (routes_may_take(after, rival, route) && !has_route(before, rival)) {
            return true;
        }
    }
    return false;
}

bool move_may_take_from(const struct routes *before, const struct routes *after, size_t queue)
{
    for (size_t i = 0; i < before->count; i++) {
        const struct route *route = &before->items[i];
        if (route->queue == queue &&
            (!has_route(after, route) || has_new_rival(before, after, route))) {
            return true;
        }
    }
    return false;
}

lsn_t move_next(const struct queue_state *queue, lsn_t applied)
{
    for (size_t i = 0; i < queue->move_count; i++) {
        if (queue->moves[i] > applied) {
            return queue->moves[i];
        }
    }
    return LSN_MAX;
}

bool move_is_pending(const struct queue_state *queue)
{
    return move_next(queue, applied_as_published(queue)) != LSN_MAX;
}

const struct queue_state *move_waits_for(const struct group_state *group,
                                         const struct queue_state *own, lsn_t *lsn)
{
    const struct queue_state *awaited = NULL;
    *lsn = LSN_MAX;
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        lsn_t next = move_next(queue, applied_as_published(queue));
        if (next < *lsn && !rounds_are_shared(group, own, queue)) {
            *lsn = next;
            awaited = queue;
        }
    }
    return awaited;
}
