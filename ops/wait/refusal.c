#include "ops/wait/refusal.h"

#include "base/clock.h"
#include "coordinator/rules/gate.h"
#include "coordinator/store/source_state.h"
#include "coordinator/stores.h"

enum {
    MOST_SIGHTINGS = 3, /* A second apart. */
    STORE_TIMEOUT_MS = 5000,
};

struct look {
    struct control *control;
    const struct group_state *group_state;
    struct source_state state;
    lsn_t lsn;
    struct error *why;
};

static bool is_absent(const struct look *look, enum control_role role, const char *name)
{
    bool is_running = false;
    struct error unknown;
    return control_is_locked(look->control, role, name, &is_running, &unknown) && !is_running;
}

static bool found(const struct look *look, const char *command, const char *name,
                  const char *message, const char *hint)
{
    error_record(look->why, ERROR_FAILED, "%s %s has stopped: %s", command, name, message);
    error_record_hint(look->why, "%s", hint != NULL ? hint : "");
    return true;
}

static bool has_received(const struct look *look, const struct queue_state *queue)
{
    struct queue_info info;
    struct error unknown;
    return look->lsn != LSN_NONE && (queue->max_cmt_lsn >= look->lsn ||
                                     (stores_queue_info(look->control, look->group_state, queue,
                                                        STORE_TIMEOUT_MS, &info, &unknown) &&
                                      info.complete_lsn >= look->lsn));
}

static bool find_capture(const struct look *look, const struct queue_state *queue, const char *name)
{
    const struct source_state_slot *slot = source_state_slot(&look->state, name);
    return slot != NULL && slot->stopped && is_absent(look, ROLE_PRODUCER, queue->name) &&
           !has_received(look, queue) &&
           found(look, "capture", name, slot->last_error, slot->last_hint);
}

/* A queue that a conflict has stopped keeps its applier, and goes on at a resume. */
static bool find_in_queue(const struct look *look, const struct queue_state *queue)
{
    if (queue->last_error != NULL && !queue->stopped &&
        is_absent(look, ROLE_APPLIER, queue->name)) {
        return found(look, "apply", queue->name, queue->last_error, queue->last_hint);
    }
    return find_capture(look, queue, queue->name) ||
           find_capture(look, queue, look->group_state->name);
}

/* A load that is under way may be the cure for any of them. */
static bool find(const struct look *look, const struct queue_state *queue)
{
    const struct group_state *group = look->group_state;
    if (group->phase != GROUP_OPEN || group->queue_count == 0 ||
        !is_absent(look, ROLE_LOADER, group->name)) {
        return false;
    }
    if (group->load_due && (queue == NULL || queue->loading)) {
        return look->state.load_error != NULL && look->state.load_stopped &&
               found(look, "load", group->name, look->state.load_error, look->state.load_hint);
    }
    if (queue == NULL) {
        return find_in_queue(look, &group->queues[0]);
    }
    const char *sibling = gate_limit_for(group, queue).waiting_for;
    return find_in_queue(look, queue) ||
           (sibling != NULL && find_in_queue(look, group_state_queue(group, sibling)));
}

bool refusal_watch_check(struct refusal_watch *watch, struct control *control,
                         const struct group_state *group, const struct queue_state *queue,
                         lsn_t lsn, struct error *err)
{
    if (clock_monotonic_us() < watch->look_at_us) {
        return true;
    }
    watch->look_at_us = clock_monotonic_us() + US_PER_SECOND;
    struct look look = {control, group, .lsn = lsn, .why = err};
    struct error unread;
    bool is_seen =
        source_state_read(control, group->name, &look.state, &unread) && find(&look, queue);
    source_state_free(&look.state);
    watch->sightings = is_seen ? watch->sightings + 1 : 0;
    return watch->sightings <= MOST_SIGHTINGS;
}
