#include "ops/wait/wait.h"

#include "base/clock.h"
#include "base/deadline.h"
#include "base/log.h"
#include "base/stop.h"
#include "base/text.h"
#include "capture/source_setup.h"
#include "coordinator/rules/gate.h"
#include "coordinator/stores.h"

/* Applying wakes nobody, so this polls: quickly at first, then cheaply. */
enum {
    STORE_TIMEOUT_MS = 5000
};

#define FIRST_REPORT_US (3 * US_PER_SECOND)
#define REPORT_INTERVAL_US (10 * US_PER_SECOND)

struct waiter {
    struct control *control;
    struct group_state *view;
    const char *name;
    lsn_t lsn;
    bool needs_source; /* `lsn` is still to be asked of the source. */
};

static bool is_named(const struct waiter *waiter, const struct queue_state *queue)
{
    return text_equal(waiter->name, waiter->view->name) || text_equal(waiter->name, queue->name);
}

static bool find_enqueued(struct waiter *waiter, struct error *err)
{
    const struct group_state *view = waiter->view;
    for (size_t i = 0; i < view->queue_count; i++) {
        if (!is_named(waiter, &view->queues[i])) {
            continue;
        }
        struct queue *store =
            stores_open_queue(waiter->control, view, &view->queues[i], STORE_TIMEOUT_MS, err);
        if (!store) {
            return false;
        }
        struct queue_info info = {0};
        bool ok = queue_info(store, &info, err);
        queue_free(store);
        if (!ok) {
            return error_wrap(err, "queue %s", view->queues[i].name);
        }
        waiter->lsn = lsn_max(waiter->lsn, info.complete_lsn);
    }
    return true;
}

/* Of the named queues that are short of the LSN, the one that has applied least, and of equals the
 * one that has published least; NULL if there is none. */
static const struct queue_state *find_last(const struct waiter *waiter)
{
    const struct queue_state *last = NULL;
    for (size_t i = 0; i < waiter->view->queue_count; i++) {
        const struct queue_state *queue = &waiter->view->queues[i];
        if (!is_named(waiter, queue) ||
            lsn_max(queue->applied_lsn, queue->start_lsn) >= waiter->lsn) {
            continue;
        }
        if (!last || queue->applied_lsn < last->applied_lsn ||
            (queue->applied_lsn == last->applied_lsn && queue->max_cmt_lsn < last->max_cmt_lsn)) {
            last = queue;
        }
    }
    return last;
}

/* These put a cause and a hint in `why`. This one is true if an operator's action is the cause. */
static bool explain_decision(const struct waiter *waiter, const struct queue_state *queue,
                             struct error *why)
{
    const struct group_state *view = waiter->view;
    if (view->phase == GROUP_FAILED_OVER && view->failover_lsn < waiter->lsn) {
        error_record(why, ERROR_TIMEOUT, "group %s failed over at LSN %" PRI_LSN, view->name,
                     view->failover_lsn);
        error_record_hint(why, "what lies above that point is stranded, and will not be applied");
    } else if (view->phase != GROUP_OPEN) {
        error_record(why, ERROR_TIMEOUT, "the failover of group %s has not finished", view->name);
        error_record_hint(why, "if it was cut short, run it again: lockstep failover %s",
                          view->name);
    } else if (queue->paused) {
        error_record(why, ERROR_TIMEOUT, "it is paused");
        error_record_hint(why, "run: lockstep modify %s resume", queue->name);
    } else if (queue->loading) {
        error_record(why, ERROR_TIMEOUT, "it waits for its tables to be loaded");
        error_record_hint(why, "if no load is under way, run: lockstep load %s", view->name);
    } else if (view->applyupto_lsn <= queue->applied_lsn) {
        error_record(why, ERROR_TIMEOUT, "applyupto holds the group at LSN %" PRI_LSN,
                     view->applyupto_lsn);
        error_record_hint(why, "run: lockstep modify %s applyupto=none", view->name);
    } else {
        return false;
    }
    return true;
}

static void explain_flow(const struct waiter *waiter, const struct queue_state *queue,
                         struct error *why)
{
    bool running = false;
    if (!control_is_locked(waiter->control, ROLE_APPLIER, queue->name, &running, why)) {
        return;
    }
    struct gate_limit limit = gate_limit_for(waiter->view, queue);
    if (queue->stopped || (running && queue->last_error)) {
        error_record(why, ERROR_TIMEOUT, "it is %s: %s", queue->stopped ? "stopped" : "retrying",
                     queue->last_error ? queue->last_error : "no cause is recorded");
    } else if (!running) {
        error_record(why, ERROR_TIMEOUT, "its applier is not running");
        error_record_hint(why, "start it with: lockstep run %s", waiter->view->name);
        return;
    } else if (limit.lsn > queue->applied_lsn) {
        error_record(why, ERROR_TIMEOUT, "it is still applying");
    } else if (limit.cause == GATE_SIBLING) {
        error_record(why, ERROR_TIMEOUT,
                     "it is waiting for queue %s, which has published LSN %" PRI_LSN,
                     limit.waiting_for, limit.lsn);
    } else if (limit.waiting_for != NULL) {
        error_record(why, ERROR_TIMEOUT, "it is waiting for queue %s to %s", limit.waiting_for,
                     limit.cause == GATE_STEP ? "finish the round" : "publish more");
    } else if (limit.cause == GATE_STEP || limit.cause == GATE_CLEARING) {
        error_record(why, ERROR_TIMEOUT, "it is still applying%s",
                     limit.cause == GATE_STEP ? ", a round at a time" : "");
    } else if (limit.cause == GATE_HOLD) {
        error_record(why, ERROR_TIMEOUT, "the group is held for %s", waiter->view->hold_purpose);
    } else {
        error_record(why, ERROR_TIMEOUT, "it has received nothing later");
    }
    error_record_hint(why, "for more, run: lockstep status %s", waiter->view->name);
}

/* A failure of the load or of a capture that is on record says more than the queue can. */
static bool explain_source(const struct waiter *waiter, struct error *why)
{
    struct source_state state = {0};
    struct error unread;
    bool found = false;
    if (source_state_read(waiter->control, waiter->view->name, &state, &unread)) {
        if (waiter->view->load_due && state.load_error) {
            error_record(why, ERROR_TIMEOUT, "the load has failed: %s", state.load_error);
            error_record_hint(why, "%s", state.load_hint ? state.load_hint : "");
            found = true;
        }
        for (size_t i = 0; !found && i < state.slot_count; i++) {
            const struct source_state_slot *slot = &state.slots[i];
            if (slot->last_error) {
                error_record(why, ERROR_TIMEOUT, "capture has failed: %s", slot->last_error);
                error_record_hint(why, "%s", slot->last_hint ? slot->last_hint : "");
                found = true;
            }
        }
    }
    source_state_free(&state);
    return found;
}

/* `queue` is NULL while there is no LSN to wait for yet. */
static void explain(const struct waiter *waiter, const struct queue_state *queue, struct error *why)
{
    if (!queue) {
        if (!explain_source(waiter, why)) {
            error_record(why, ERROR_TIMEOUT, "group %s %s", waiter->view->name,
                         waiter->view->load_due ? "is not loaded yet"
                                                : "has not read its source yet");
            error_record_hint(why, "if nothing is running, start: lockstep run %s",
                              waiter->view->name);
        }
        return;
    }
    if (!explain_decision(waiter, queue, why) &&
        !(queue->max_cmt_lsn < waiter->lsn && explain_source(waiter, why))) {
        explain_flow(waiter, queue, why);
    }
    error_record_context(why, "queue %s has applied through LSN %" PRI_LSN " of %" PRI_LSN,
                         queue->name, queue->applied_lsn, waiter->lsn);
}

static bool refresh(struct waiter *waiter, struct error *err)
{
    if (!group_state_refresh(waiter->control, &waiter->view, err)) {
        return error_is_transient(err);
    }
    return text_equal(waiter->name, waiter->view->name) ||
           group_state_queue(waiter->view, waiter->name) ||
           error_set(err, ERROR_FAILED, "queue %s was removed", waiter->name);
}

/* Not before a due load has ended: until then the source may have no positions, and the target
 * lacks rows whatever has been applied. */
static bool ask_source(struct waiter *waiter, struct error *err)
{
    const struct group_state *view = waiter->view;
    if (!view->source || view->phase != GROUP_OPEN) {
        waiter->needs_source = false;
        return find_enqueued(waiter, err);
    }
    if (view->load_due || !view->source_identity) {
        return true;
    }
    struct source *source = source_setup_open_briefly(waiter->control, view, STORE_TIMEOUT_MS, err);
    bool ok = source && source_setup_check_identity(source, view, err) &&
              source_current_lsn(source, &waiter->lsn, err);
    source_free(source);
    waiter->needs_source = !ok;
    if (!ok && err->kind == ERROR_UNAVAILABLE) {
        error_record_hint(err, "to wait without asking the source, give --lsn");
    }
    return ok || err->kind == ERROR_HELD;
}

static bool poll_until(struct waiter *waiter, int timeout_ms, struct error *err)
{
    struct deadline deadline = deadline_in(timeout_ms);
    int64_t report_us = clock_monotonic_us() + FIRST_REPORT_US;
    for (;;) {
        if (waiter->needs_source && !ask_source(waiter, err)) {
            return false;
        }
        const struct queue_state *last = find_last(waiter);
        if (!last && !waiter->needs_source) {
            return true;
        }
        if (deadline_has_passed(&deadline)) {
            explain(waiter, last, err);
            return error_wrap(err, "timed out");
        }
        int64_t now_us = clock_monotonic_us();
        if (now_us >= report_us) {
            struct error why = {0};
            explain(waiter, last, &why);
            log_info("%s%s%s", why.message, why.hint[0] != '\0' ? "; " : "", why.hint);
            report_us = now_us + REPORT_INTERVAL_US;
        }
        if (!deadline_pause(&deadline) && stop_requested()) {
            return error_set(err, ERROR_FAILED, "interrupted while waiting for %s", waiter->name);
        }
        if (!refresh(waiter, err)) {
            return false;
        }
    }
}

bool wait_applied(struct control *control, const char *name, lsn_t *lsn, int timeout_ms,
                  struct error *err)
{
    struct waiter waiter = {control, group_state_load(control, name, err), name, *lsn,
                            *lsn == LSN_NONE};
    if (!waiter.view) {
        return false;
    }
    bool ok = false;
    if (waiter.view->queue_count == 0 && (*lsn != LSN_NONE || waiter.view->source)) {
        error_record(err, ERROR_INPUT, "group %s has no queues", name);
        error_record_hint(err, "run: lockstep queue add QUEUE --group %s --tables A,B", name);
    } else {
        ok = poll_until(&waiter, timeout_ms, err);
    }
    *lsn = waiter.lsn;
    group_state_free(waiter.view);
    return ok;
}
