#include "ops/common/consistent_snapshot_obstacle.h"

#include "coordinator/rules/gate.h"
#include "coordinator/stores.h"

enum {
    STORE_TIMEOUT_MS = 5000
};

bool consistent_snapshot_check_group(const struct group_state *view, struct error *err)
{
    if (view->queue_count == 0) {
        error_set(err, ERROR_INPUT, "group %s has no queues", view->name);
        return error_hint(err, "run: lockstep queue add QUEUE --group %s --tables A,B", view->name);
    }
    if (view->phase == GROUP_CLOSING) {
        error_set(err, ERROR_INCONSISTENT, "the failover of group %s has not finished", view->name);
        return error_hint(err, "if it was cut short, run it again: lockstep failover %s",
                          view->name);
    }
    const struct queue_state *loading = NULL;
    for (size_t i = 0; i < view->queue_count && loading == NULL; i++) {
        loading = view->queues[i].loading ? &view->queues[i] : NULL;
    }
    if (loading != NULL) {
        error_set(err, ERROR_INCONSISTENT, "queue %s waits for its tables to be loaded",
                  loading->name);
    } else if (view->load_due) {
        error_set(err, ERROR_INCONSISTENT, "a load of group %s is due, so the target may lack rows",
                  view->name);
    } else {
        return true;
    }
    return error_hint(err, "if no load is under way, run: lockstep load %s", view->name);
}

/* Each of these is false if it finds an obstacle. */

static bool is_allowed(const struct group_state *view, const struct queue_state *queue, lsn_t lsn,
                       struct error *why)
{
    if (view->phase == GROUP_FAILED_OVER) {
        error_set(why, ERROR_INCONSISTENT, "the group failed over at LSN %" PRI_LSN,
                  view->failover_lsn);
        return lsn <= view->failover_lsn &&
               error_hint(why, "if that was cut short, run it again: lockstep failover %s",
                          view->name);
    }
    if (queue->stopped) {
        error_set(why, ERROR_INCONSISTENT, "it is stopped: %s",
                  queue->last_error != NULL ? queue->last_error : "no cause is recorded");
        return error_hint(why, "mend that, then run: lockstep modify %s resume", queue->name);
    }
    if (queue->paused) {
        error_set(why, ERROR_INCONSISTENT, "it is paused");
        return error_hint(why, "run: lockstep modify %s resume", queue->name);
    }
    if (view->applyupto_lsn < lsn) {
        error_set(why, ERROR_INCONSISTENT, "applyupto holds the group at LSN %" PRI_LSN,
                  view->applyupto_lsn);
        return error_hint(why, "run: lockstep modify %s applyupto=none", view->name);
    }
    return true;
}

/* A supervisor soon starts again what has ended. */
static bool has_applier(struct control *control, const struct group_state *view,
                        const struct queue_state *queue, bool supervised, struct error *why)
{
    bool running = false;
    if (!control_is_locked(control, ROLE_APPLIER, queue->name, &running, why)) {
        return false;
    }
    if (running) {
        return true;
    }
    error_set(why, supervised ? ERROR_TIMEOUT : ERROR_INCONSISTENT, "its applier is not running");
    return error_hint(why, "%s lockstep run %s",
                      supervised ? "see the log of" : "start it with:", view->name);
}

static bool has_received(struct control *control, const struct group_state *view,
                         const struct queue_state *queue, lsn_t lsn, bool supervised,
                         struct error *why)
{
    if (queue->max_cmt_lsn >= lsn) {
        return true;
    }
    bool fed = false;
    struct queue_info info = {.complete_lsn = queue->max_cmt_lsn};
    if (!control_is_locked(control, ROLE_PRODUCER, queue->name, &fed, why)) {
        return false;
    }
    fed |= supervised && view->source != NULL;
    if (!fed && !stores_queue_info(control, view, queue, STORE_TIMEOUT_MS, &info, why)) {
        return false;
    }
    if (info.complete_lsn >= lsn) {
        return true;
    }
    error_set(why, fed ? ERROR_TIMEOUT : ERROR_INCONSISTENT,
              "it has received only through LSN %" PRI_LSN "%s", info.complete_lsn,
              fed ? "" : ", and nothing is feeding it");
    return error_hint(why, "bring its feed up to that LSN; see: lockstep status %s", view->name);
}

void consistent_snapshot_find_obstacle(struct control *control, const struct group_state *view,
                                       const struct queue_state *queue, lsn_t lsn,
                                       struct error *why)
{
    bool supervised = false;
    if (!is_allowed(view, queue, lsn, why) ||
        !control_is_locked(control, ROLE_SUPERVISOR, view->name, &supervised, why) ||
        !has_applier(control, view, queue, supervised, why) ||
        !has_received(control, view, queue, lsn, supervised, why)) {
        return;
    }
    struct gate_limit limit = gate_limit_for(view, queue);
    if (queue->last_error != NULL) {
        error_record(why, ERROR_TIMEOUT, "it is retrying: %s", queue->last_error);
    } else if (limit.waiting_for != NULL && limit.lsn <= queue->applied_lsn) {
        error_record(why, ERROR_TIMEOUT, "it is waiting for queue %s", limit.waiting_for);
    } else {
        error_record(why, ERROR_TIMEOUT, "it is still applying");
    }
    error_record_hint(why, "allow more time with --timeout, or see: lockstep status %s",
                      view->name);
}
