#include "capture/producer_state.h"

#include "base/mem.h"

#include <stdlib.h>

const struct group_state *producer_group(const struct producer *producer)
{
    return producer->group_state;
}

struct producer *producer_open(struct site_client site, const char *name,
                               const struct router_options *options, struct error *err)
{
    struct group_state *group = NULL;
    if (!site_client_read(site, name, &group, NULL, err)) {
        return NULL;
    }
    struct producer *producer = mem_zeroed(1, sizeof *producer);
    producer->site = site;
    producer->group_state = group;
    producer->only_queue = group_state_queue(group, name) ? mem_strdup(name) : NULL;
    producer->router = router_new(options);
    producer->wake_fd = site_client_wake_fd(site, group->name);
    producer->acknowledged = -1;
    if (!producer_start(producer, err)) {
        producer_free(producer);
        return NULL;
    }
    return producer;
}

void producer_free(struct producer *producer)
{
    if (!producer) {
        return;
    }
    while (producer->claim_count > 0) {
        producer_drop_claim(producer, producer->claim_count - 1);
    }
    router_free(producer->router);
    column_filter_free(&producer->columns);
    map_free(&producer->streamed.loaded, NULL);
    group_state_free(producer->group_state);
    free(producer->claims);
    free(producer->only_queue);
    free(producer);
}

bool producer_stopped(const struct producer *producer)
{
    return producer->stopped;
}

struct router *producer_router(struct producer *producer)
{
    return producer->router;
}
