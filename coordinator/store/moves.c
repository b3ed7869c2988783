#include "coordinator/store/moves.h"

#include "base/lsn_text.h"
#include "base/text.h"
#include "coordinator/rules/move.h"
#include "coordinator/store/events.h"
#include "coordinator/store/registry.h"

bool moves_add(struct control *control, const char *queue, lsn_t lsn, struct error *err)
{
    return sql_exec(control_sql(control),
                    "INSERT INTO moves (recvq, lsn) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                    SQL_ARGS(sql_text(queue), sql_int(lsn)), err);
}

static bool is_added(const struct routes *routes, const struct route *route,
                     const struct route_change *changes, size_t count)
{
    bool adds = false;
    for (size_t i = 0; i < count; i++) {
        adds = routes_names(routes, route, changes[i].pattern) ? changes[i].add : adds;
    }
    return adds;
}

static bool write_routes(struct control *control, const struct routes *routes, const char *queue,
                         const struct route_change *changes, size_t count, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < routes->count; i++) {
        const struct route *route = &routes->items[i];
        const char *owner =
            route->queue != ROUTE_IGNORED ? routes->queue_names[route->queue] : queue;
        ok = text_equal(owner, queue) || !is_added(routes, route, changes, count) ||
             registry_remove_route(control, owner, route->pattern, err);
    }
    for (size_t i = 0; ok && i < count; i++) {
        ok = changes[i].add ? registry_add_route(control, queue, changes[i].pattern, err)
                            : registry_remove_route(control, queue, changes[i].pattern, err);
    }
    return ok;
}

/* The queue's earlier moves are forgotten once it has applied them. */
static bool record(struct control *control, const struct queue_state *queue, lsn_t lsn,
                   struct error *err)
{
    return sql_exec(control_sql(control), "DELETE FROM moves WHERE recvq = $1 AND lsn <= $2",
                    SQL_ARGS(sql_text(queue->name), sql_int(applied_as_published(queue))), err) &&
           moves_add(control, queue->name, lsn, err) &&
           (applied_as_published(queue) >= lsn ||
            event_add(control, &(struct event){.name = queue->name, .kind = "tables"}, err,
                      "it still applies the tables that it gives up through LSN %s",
                      lsn_text(lsn).text));
}

bool moves_reroute(struct control *control, const char *queue, const struct route_change *changes,
                   size_t count, lsn_t lsn, struct error *err)
{
    struct group_state *before = group_state_load(control, queue, err);
    bool ok = before != NULL && write_routes(control, &before->routes, queue, changes, count, err);
    struct group_state *after = ok ? group_state_load(control, queue, err) : NULL;
    ok = after != NULL;
    for (size_t i = 0; ok && i < before->queue_count; i++) {
        ok = lsn <= before->queues[i].start_lsn ||
             !move_may_take_from(&before->routes, &after->routes, i) ||
             record(control, &before->queues[i], lsn, err);
    }
    group_state_free(before);
    group_state_free(after);
    return ok;
}
