/* Which queue takes each table, remembered by the table's id. */
#include "capture/router_state.h"

#include "base/log.h"
#include "base/mem.h"

#include <stdlib.h>

void router_forget_destinations(struct router *router)
{
    free(router->destinations);
    router->destinations = NULL;
    router->destination_count = 0;
}

void router_set_routes(struct router *router, const struct routes *routes)
{
    struct arena *memory = &router->routes_memory;
    arena_reset(memory);
    struct route *items = arena_alloc(memory, routes->count, sizeof *items);
    size_t name_count = 1; /* The first carries barriers. */
    for (size_t i = 0; i < routes->count; i++) {
        size_t queue = routes->items[i].queue;
        items[i] = (struct route){arena_strdup(memory, routes->items[i].pattern), queue};
        if (queue != ROUTE_IGNORED && queue >= name_count) {
            name_count = queue + 1;
        }
    }
    const char **names = arena_alloc(memory, name_count, sizeof *names);
    for (size_t i = 0; i < name_count; i++) {
        names[i] = arena_strdup(memory, routes->queue_names[i]);
    }
    router->routes = (struct routes){items, routes->count, names, routes->fold_case};
    router_forget_destinations(router);
}

bool router_learn_destination(struct router *router, const struct table *table, struct error *err)
{
    size_t queue = ROUTE_IGNORED;
    if (!routes_find(&router->routes, table->name, &queue, err)) {
        if (!router->options.leave_unclaimed) {
            return false;
        }
        log_warning("%s, so its changes are left out", err->message);
    }
    if (queue != ROUTE_IGNORED && !routes_check_columns(&router->routes, table, err)) {
        return false;
    }
    size_t had = router->destination_count;
    router->destinations = mem_grow(router->destinations, &router->destination_count, table->id + 1,
                                    sizeof *router->destinations);
    for (size_t i = had; i < router->destination_count; i++) {
        router->destinations[i] = (struct destination){0};
    }
    struct destination *destination = &router->destinations[table->id];
    destination->known = true;
    if (queue != ROUTE_IGNORED) {
        destination->output = router_encoder_named(router, router->routes.queue_names[queue]);
        destination->is_elsewhere = destination->output == NULL;
    }
    return true;
}
