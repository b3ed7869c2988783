#include "ops/wait/wait.h"

#include "base/clock.h"
#include "base/deadline.h"
#include "base/log.h"
#include "base/lsn_text.h"
#include "base/stop.h"
#include "base/text.h"
#include "capture/source_setup.h"
#include "coordinator/stores.h"
#include "ops/common/diagnosis.h"
#include "ops/wait/refusal.h"

#include <stdlib.h>

enum {
    STORE_TIMEOUT_MS = 5000
};

#define FIRST_REPORT_US (3 * US_PER_SECOND)
#define REPORT_INTERVAL_US (10 * US_PER_SECOND)

struct waiter {
    struct control *control;
    struct group_state *group_state;
    const char *name;
    lsn_t lsn;
    bool needs_source; /* `lsn` is still to be asked of the source. */
    bool is_from_source;
    struct source *stream; /* A source that only streams, once it has been asked. */
};

static bool is_named(const struct waiter *waiter, const struct queue_state *queue)
{
    return text_equal(waiter->name, waiter->group_state->name) ||
           text_equal(waiter->name, queue->name);
}

static bool find_enqueued(struct waiter *waiter, struct error *err)
{
    const struct group_state *group = waiter->group_state;
    for (size_t i = 0; i < group->queue_count; i++) {
        if (!is_named(waiter, &group->queues[i])) {
            continue;
        }
        struct queue *store =
            stores_open_queue(waiter->control, group, &group->queues[i], STORE_TIMEOUT_MS, err);
        if (!store) {
            return false;
        }
        struct queue_info info = {0};
        bool ok = queue_info(store, &info, err);
        queue_free(store);
        if (!ok) {
            return error_wrap(err, "queue %s", group->queues[i].name);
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
    for (size_t i = 0; i < waiter->group_state->queue_count; i++) {
        const struct queue_state *queue = &waiter->group_state->queues[i];
        if (!is_named(waiter, queue) || applied_as_published(queue) >= waiter->lsn) {
            continue;
        }
        if (!last || queue->applied_lsn < last->applied_lsn ||
            (queue->applied_lsn == last->applied_lsn && queue->max_cmt_lsn < last->max_cmt_lsn)) {
            last = queue;
        }
    }
    return last;
}

/* A failure of the load or of a capture that is on record says more than the queue can. */
static bool explain_source(const struct waiter *waiter, struct error *why)
{
    struct source_state state = {0};
    struct error unread;
    bool found = false;
    if (source_state_read(waiter->control, waiter->group_state->name, &state, &unread)) {
        if (waiter->group_state->load_due && state.load_error) {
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
            } else if (slot->warning &&
                       source_state_only_streams(waiter->control, waiter->group_state)) {
                error_record(why, ERROR_TIMEOUT, "%s", slot->warning);
                found = true;
            }
        }
    }
    source_state_free(&state);
    return found;
}

/* Its seconds are the age of the oldest transaction that has arrived and is not applied. */
static struct lsn_text position(const struct waiter *waiter, const struct queue_state *queue)
{
    if (!waiter->is_from_source) {
        return lsn_text_behind(queue->applied_lsn, waiter->lsn, NULL, 0);
    }
    int64_t age_us = queue->pending_time_us != 0 ? clock_wall_us() - queue->pending_time_us : 0;
    return lsn_text_behind(queue->applied_lsn, waiter->lsn, "the source",
                           (double)age_us / (double)US_PER_SECOND);
}

/* `queue` is NULL while there is no LSN to wait for yet. */
static void explain(const struct waiter *waiter, const struct queue_state *queue, struct error *why)
{
    if (!queue) {
        if (!explain_source(waiter, why)) {
            error_record(why, ERROR_TIMEOUT, "group %s %s", waiter->group_state->name,
                         waiter->group_state->load_due ? "is not loaded yet"
                                                       : "has not read its source yet");
            error_record_hint(why, "if nothing is running, start: lockstep run %s",
                              waiter->group_state->name);
        }
        return;
    }
    struct obstacle_facts *facts = diagnosis_read(waiter->control, waiter->group_state, why);
    if (facts != NULL) {
        struct obstacle obstacle =
            diagnosis_explain(waiter->control, waiter->group_state, facts, queue, waiter->lsn);
        bool may_be_source =
            obstacle.cause >= OBSTACLE_NO_APPLIER && queue->max_cmt_lsn < waiter->lsn;
        if (!may_be_source || !explain_source(waiter, why)) {
            *why = obstacle.why;
            why->kind = ERROR_TIMEOUT;
        }
        free(facts);
    }
    error_record_context(why, "queue %s has applied through %s", queue->name,
                         position(waiter, queue).text);
}

static bool refresh(struct waiter *waiter, struct error *err)
{
    if (!group_state_refresh(waiter->control, &waiter->group_state, err)) {
        return error_is_transient(err);
    }
    return text_equal(waiter->name, waiter->group_state->name) ||
           group_state_queue(waiter->group_state, waiter->name) ||
           error_set(err, ERROR_FAILED, "queue %s was removed", waiter->name);
}

/* Such a source cannot tell an LSN, only whether a capture has read all that it held. */
static bool ask_stream(struct waiter *waiter, struct error *err)
{
    const struct group_state *group = waiter->group_state;
    if (waiter->stream == NULL) {
        waiter->stream = source_setup_open_briefly(waiter->control, group, STORE_TIMEOUT_MS, err);
        if (waiter->stream == NULL || !source_setup_check_identity(waiter->stream, group, err)) {
            return false;
        }
    }
    struct source_state state = {0};
    bool ok = source_state_read(waiter->control, group->name, &state, err);
    for (size_t i = 0; ok && waiter->needs_source && i < state.slot_count; i++) {
        const struct source_state_slot *slot = &state.slots[i];
        bool is_read = false;
        ok =
            slot->position == NULL || source_is_read(waiter->stream, slot->position, &is_read, err);
        waiter->lsn = is_read ? slot->position_lsn : LSN_NONE;
        waiter->needs_source = !is_read;
    }
    source_state_free(&state);
    return ok;
}

/* Not before a due load has ended: until then the source may have no positions, and the target
 * lacks rows whatever has been applied. */
static bool ask_source(struct waiter *waiter, struct error *err)
{
    const struct group_state *group = waiter->group_state;
    if (!group->source || group->phase != GROUP_OPEN) {
        waiter->needs_source = false;
        return find_enqueued(waiter, err);
    }
    if (group->load_due || !group->source_identity) {
        return true;
    }
    if (source_traits_by_identity(group->source_identity).only_streams) {
        return ask_stream(waiter, err);
    }
    struct source *source =
        source_setup_open_briefly(waiter->control, group, STORE_TIMEOUT_MS, err);
    bool ok = source && source_setup_check_identity(source, group, err) &&
              source_current_lsn(source, &waiter->lsn, err);
    source_free(source);
    waiter->needs_source = !ok;
    waiter->is_from_source = ok;
    if (!ok && err->kind == ERROR_UNAVAILABLE) {
        error_record_hint(err, "to wait without asking the source, give --lsn");
    }
    return ok || err->kind == ERROR_HELD;
}

static bool poll_until(struct waiter *waiter, int timeout_ms, struct error *err)
{
    struct deadline deadline = deadline_in(timeout_ms);
    int64_t report_us = clock_monotonic_us() + FIRST_REPORT_US;
    struct refusal_watch refusals = {0};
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
        if (!refusal_watch_check(&refusals, waiter->control, waiter->group_state, last, waiter->lsn,
                                 err)) {
            return false;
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
                            .needs_source = *lsn == LSN_NONE};
    if (!waiter.group_state) {
        return false;
    }
    bool ok = false;
    if (waiter.group_state->queue_count == 0 && (*lsn != LSN_NONE || waiter.group_state->source)) {
        error_record(err, ERROR_INPUT, "group %s has no queues", name);
        error_record_hint(err, "run: lockstep queue add QUEUE --group %s --tables A,B", name);
    } else {
        ok = poll_until(&waiter, timeout_ms, err);
    }
    *lsn = waiter.lsn;
    source_free(waiter.stream);
    group_state_free(waiter.group_state);
    return ok;
}
