/* Keeps the producer's locks, queues and routes in line with its group. */
#include "capture/producer_state.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

static bool wants_queue(const struct producer *producer, const char *queue)
{
    return !producer->only_queue || strcmp(producer->only_queue, queue) == 0;
}

static struct claim *find_claim(const struct producer *producer, const char *queue)
{
    for (size_t i = 0; i < producer->claim_count; i++) {
        if (strcmp(producer->claims[i].queue, queue) == 0) {
            return &producer->claims[i];
        }
    }
    return NULL;
}

void producer_drop_claim(struct producer *producer, size_t index)
{
    struct claim *claim = &producer->claims[index];
    router_remove_queue(producer->router, claim->queue);
    site_client_unlock(producer->site, claim->lock);
    free(claim->queue);
    *claim = producer->claims[--producer->claim_count];
}

/* Makes the locks match the group's queues. */
static bool claim_queues(struct producer *producer, struct error *err)
{
    const struct group_state *group = producer->group_state;
    for (size_t i = producer->claim_count; i-- > 0;) {
        if (!group_state_queue(group, producer->claims[i].queue)) {
            producer_drop_claim(producer, i);
        }
    }
    for (size_t i = 0; i < group->queue_count; i++) {
        const char *queue = group->queues[i].name;
        if (!wants_queue(producer, queue) || find_claim(producer, queue)) {
            continue;
        }
        struct site_client_lock *lock = site_client_lock(producer->site, ROLE_PRODUCER, queue, err);
        if (!lock) {
            return false;
        }
        producer->claims = mem_grow(producer->claims, &producer->claim_capacity,
                                    producer->claim_count + 1, sizeof *producer->claims);
        producer->claims[producer->claim_count++] = (struct claim){mem_strdup(queue), lock, false};
    }
    return true;
}

static bool check_feedable(const struct producer *producer, struct error *err)
{
    const struct group_state *group = producer->group_state;
    if (group->phase != GROUP_OPEN) {
        error_record(err, ERROR_FAILED, "group %s is closed by a failover and takes no more input",
                     group->name);
        return error_hint(err, "to replicate again after the failover: lockstep modify %s reopen",
                          group->name);
    }
    /* The queues will end at another LSN, so a producer must let go of them. */
    if (group->mending) {
        error_record(err, ERROR_UNAVAILABLE, "group %s takes no input while a gap is being mended",
                     group->name);
        return error_hint(err, "if that was interrupted, run: lockstep verify %s --repair",
                          group->name);
    }
    if (producer->only_queue && !group_state_queue(group, producer->only_queue)) {
        return error_set(err, ERROR_FAILED, "queue %s has been removed from group %s",
                         producer->only_queue, group->name);
    }
    if (group->queue_count == 0) {
        error_record(err, ERROR_INPUT, "group %s has no queues", group->name);
        return error_hint(err, "add one: lockstep queue add QUEUE --group %s --tables A,B",
                          group->name);
    }
    return true;
}

/* Brings the router in line with the group state. */
bool producer_adopt_group_state(struct producer *producer, struct error *err)
{
    const struct group_state *group = producer->group_state;
    struct router *router = producer->router;
    if (!check_feedable(producer, err) || !router_flush(router, err) ||
        !claim_queues(producer, err)) {
        return false;
    }
    for (size_t i = 0; i < producer->claim_count; i++) {
        struct claim *claim = &producer->claims[i];
        const struct queue_state *queue = group_state_queue(group, claim->queue);
        if (!claim->fed) {
            struct queue *store = site_client_open_queue(producer->site, group, queue, err);
            if (!store || !router_add_queue(router, queue->name, store, err)) {
                return false;
            }
            claim->fed = true;
        }
        router_set_limit(router, queue->name, queue->settings.queue_limit_mb * (int64_t)MEBIBYTE);
    }
    router_set_routes(router, &group->routes);
    producer->fed_lsn = lsn_max(producer->fed_lsn, router_durable_lsn(router));
    producer->adopted = group->generation;
    return true;
}

static bool acknowledge(struct producer *producer, struct error *err)
{
    for (size_t i = 0; i < producer->claim_count; i++) {
        if (!site_client_acknowledge(producer->site, producer->group_state,
                                     producer->claims[i].queue, err)) {
            return false;
        }
    }
    producer->acknowledged = producer->adopted;
    return true;
}

/* Between transactions: takes up what has changed. Trouble with the control store is no failure. */
bool producer_look(struct producer *producer, struct error *err)
{
    struct error trouble = {0};
    bool ok = site_client_follow(producer->site, &producer->group_state, &trouble);
    if (!ok && trouble.kind == ERROR_FENCED) {
        *err = trouble;
        return false;
    }
    if (producer->group_state->generation != producer->adopted &&
        !producer_adopt_group_state(producer, err)) {
        return false;
    }
    ok = ok && (producer->acknowledged == producer->adopted || acknowledge(producer, &trouble));
    if (!ok && !producer->control_failing) {
        log_warning("%s; continuing with the settings that were last read", trouble.message);
    } else if (ok && producer->control_failing) {
        log_info("the control store is reachable again");
    }
    /* A server that crashes forgets acknowledgements. */
    producer->acknowledged = ok ? producer->acknowledged : -1;
    producer->control_failing = !ok;
    producer->looked_us = clock_monotonic_us();
    return true;
}

/* A command that changes the group waits only for producers that hold their locks, so the group
 * state to act on is one read after taking them. */
bool producer_start(struct producer *producer, struct error *err)
{
    int64_t locked_under = 0;
    do {
        locked_under = producer->group_state->generation;
        if (!claim_queues(producer, err) ||
            !site_client_read(producer->site, producer->group_state->name, &producer->group_state,
                              NULL, err)) {
            return false;
        }
    } while (producer->group_state->generation != locked_under);
    return producer_adopt_group_state(producer, err) && producer_look(producer, err);
}
