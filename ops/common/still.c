/* The hold is only the means of getting there. What makes a still true is the check inside the
 * view: progress commits with the rows, so a view in which every queue is applied through an LSN,
 * with no transaction or copy above it, is the source at that LSN. */
#include "ops/common/still.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/stop.h"
#include "base/text.h"
#include "coordinator/hold.h"
#include "coordinator/rules/gate.h"
#include "coordinator/store/sourcing.h"
#include "coordinator/stores.h"
#include "ops/common/still_obstacle.h"
#include "targets/copies.h"

#include <stdlib.h>

/* Applying wakes nobody, so this polls: quickly at first, since the group waits for us. */
enum {
    SLOWEST_POLL_MS = 20
};

struct still {
    struct control *control;
    struct group_view *view;
    struct target *target;
    char *target_url; /* As stored when it was opened. */
    struct hold *hold;
    int timeout_ms;
    struct sourcing sourcing;
    struct table_copies copies; /* As last read. */
    lsn_t floor;
    bool passes_stopped;
    char *diverged;
};

static bool read_copies(struct still *still, struct error *err)
{
    table_copies_free(&still->copies);
    return target_read_copies(still->target, &still->copies, err);
}

static lsn_t latest_copy_lsn(const struct still *still)
{
    const struct table_copy *latest = table_copies_latest(&still->copies);
    return latest != NULL ? latest->lsn : LSN_NONE;
}

/* A queue whose tables were all copied has everything up to the earliest copy, even before its
 * applier has run. */
static lsn_t applied_through(const struct still *still, const struct queue_view *queue,
                             const struct progress *progress)
{
    lsn_t copied = LSN_MAX;
    for (size_t i = 0; i < still->sourcing.table_count; i++) {
        const char *table = still->sourcing.tables[i].name;
        if (sourcing_queue_of(still->view, table) == queue) {
            const struct table_copy *copy = table_copies_find(&still->copies, table);
            copied = lsn_min(copied, copy != NULL ? copy->lsn : LSN_NONE);
        }
    }
    copied = still->sourcing.table_count > 0 ? lsn_min(copied, latest_copy_lsn(still)) : LSN_NONE;
    return lsn_max(copied, lsn_max(progress->watermark, queue->start_lsn));
}

static bool refresh(struct still *still, struct error *err)
{
    if (!view_refresh(still->control, &still->view, err)) {
        return false;
    }
    if (!text_equal(still->view->target, still->target_url)) {
        error_set(err, ERROR_FAILED, "the target of group %s has just changed", still->view->name);
        return error_hint(err, "try again");
    }
    return still_check_group(still->view, err);
}

/* Heartbeats change no row, so a queue that has passed more of them than another need not be
 * caught up with. Only transactions and copies raise the floor above the slowest queue. */
static bool find_floor(struct still *still, struct error *err)
{
    const struct group_view *view = still->view;
    if (view->phase == GROUP_FAILED_OVER) {
        still->floor = view->failover_lsn;
        return true;
    }
    lsn_t slowest = view->applyupto_lsn;
    bool ok =
        sourcing_read(still->control, view->name, &still->sourcing, err) && read_copies(still, err);
    still->floor = latest_copy_lsn(still);
    for (size_t i = 0; ok && i < view->queue_count; i++) {
        const struct queue_view *queue = &view->queues[i];
        struct progress progress = {0};
        bool running = false;
        ok = control_is_locked(still->control, ROLE_APPLIER, queue->name, &running, err) &&
             target_read_progress(still->target, queue->name, &progress, err);
        slowest = lsn_min(slowest, applied_through(still, queue, &progress));
        still->floor = lsn_max(still->floor, lsn_max(progress.highest_lsn, queue->start_lsn));
        /* A commit that went unanswered may yet appear. */
        if (running && queue->dispatched_lsn > progress_top(&progress)) {
            still->floor = lsn_max(still->floor, queue->dispatched_lsn);
        }
        progress_free(&progress);
    }
    still->floor = lsn_max(still->floor, slowest);
    return ok;
}

struct still *still_freeze(struct control *control, const char *group, const char *purpose,
                           int timeout_ms, struct error *err)
{
    struct still *still = mem_alloc(sizeof *still);
    *still = (struct still){
        .control = control,
        .view = view_load_group(control, group, err),
        .timeout_ms = timeout_ms,
    };
    /* Whatever can be refused or is slow comes before the group is held up for it. */
    if (still->view != NULL && still_check_group(still->view, err)) {
        still->target_url = mem_strdup(still->view->target);
        still->target = stores_open_target(control, still->view, true, timeout_ms, err);
    }
    if (still->target != NULL) {
        still->hold = hold_take(control, group, HOLD_FROZEN, purpose, timeout_ms, err);
    }
    if (still->hold == NULL || !refresh(still, err) || !find_floor(still, err)) {
        still_free(still);
        return NULL;
    }
    return still;
}

lsn_t still_floor(const struct still *still)
{
    return still->floor;
}

void still_pass_stopped(struct still *still)
{
    still->passes_stopped = true;
}

bool still_has_passed(const struct still *still, const struct queue_view *queue)
{
    return still->passes_stopped && still->view->phase == GROUP_OPEN && queue->stopped &&
           queue->stopped_lsn != LSN_NONE;
}

static bool name_short_queue(const struct queue_view *queue, lsn_t applied, lsn_t lsn,
                             struct error *err)
{
    return error_wrap(err, "queue %s has applied through LSN %" PRI_LSN " of %" PRI_LSN,
                      queue->name, applied, lsn);
}

/* Leaves in `delay` why a queue is still short of `lsn`, or ERROR_NONE if none is. Fails if one
 * cannot get there. */
static bool find_delay(struct still *still, lsn_t lsn, struct error *delay, struct error *err)
{
    delay->kind = ERROR_NONE;
    bool delay_is_its_own = false;
    for (size_t i = 0; i < still->view->queue_count; i++) {
        const struct queue_view *queue = &still->view->queues[i];
        struct error why = {0};
        bool passed = still_has_passed(still, queue);
        struct queue_view judged = *queue;
        judged.stopped = queue->stopped && !passed;
        still_find_obstacle(still->control, still->view, &judged, lsn, &why);
        bool cleared = !gate_is_clearing(still->view) || still->view->cleared_lsn >= lsn;
        if (passed && cleared && why.kind == ERROR_TIMEOUT && queue->max_cmt_lsn >= lsn) {
            continue;
        }
        struct progress progress;
        if (!target_read_progress(still->target, queue->name, &progress, err)) {
            return false;
        }
        lsn_t applied = applied_through(still, queue, &progress);
        progress_free(&progress);
        if (applied >= lsn) {
            continue;
        }
        name_short_queue(queue, applied, lsn, &why);
        if (why.kind != ERROR_TIMEOUT) {
            *err = why;
            return false;
        }
        if (!delay_is_its_own) {
            *delay = why;
            delay_is_its_own = queue->max_cmt_lsn < lsn || queue->last_error != NULL;
        }
    }
    return true;
}

static bool arrive(struct still *still, lsn_t lsn, struct error *err)
{
    int64_t deadline_us = clock_monotonic_us() + still->timeout_ms * US_PER_MS;
    struct error delay;
    if (!refresh(still, err) || !find_delay(still, lsn, &delay, err) ||
        (delay.kind != ERROR_NONE && !hold_settle(still->hold, lsn, err))) {
        return false;
    }
    for (int poll_ms = 1; delay.kind != ERROR_NONE; poll_ms += poll_ms < SLOWEST_POLL_MS) {
        if (clock_ms_until(deadline_us) == 0) {
            *err = delay;
            return error_wrap(err, "timed out after %g s", still->timeout_ms / 1000.0);
        }
        if (!stop_wait(-1, poll_ms)) {
            return error_set(err, ERROR_FAILED, "interrupted while waiting for LSN %" PRI_LSN, lsn);
        }
        if (!refresh(still, err) || !find_delay(still, lsn, &delay, err)) {
            return false;
        }
    }
    return true;
}

static bool check_queue(struct still *still, const struct queue_view *queue, lsn_t lsn,
                        struct error *err)
{
    struct progress progress;
    bool ok = target_read_progress(still->target, queue->name, &progress, err);
    if (ok && applied_through(still, queue, &progress) < lsn && !still_has_passed(still, queue)) {
        error_set(err, ERROR_INCONSISTENT, "the target has gone back");
        ok = name_short_queue(queue, applied_through(still, queue, &progress), lsn, err);
    } else if (ok && progress.highest_lsn > lsn) {
        ok = error_set(err, ERROR_INCONSISTENT,
                       "queue %s has applied LSN %" PRI_LSN ", above the point at LSN %" PRI_LSN,
                       queue->name, progress.highest_lsn, lsn);
    } else if (ok && progress.diverged != NULL && still->diverged == NULL) {
        still->diverged = mem_format("queue %s has diverged: %s", queue->name, progress.diverged);
    }
    progress_free(&progress);
    return ok;
}

static bool check_copies(struct still *still, lsn_t lsn, struct error *err)
{
    if (!read_copies(still, err)) {
        return false;
    }
    const struct table_copy *latest = table_copies_latest(&still->copies);
    return latest == NULL || latest->lsn <= lsn ||
           error_set(err, ERROR_INCONSISTENT,
                     "table %s was copied at LSN %" PRI_LSN ", above the point at LSN %" PRI_LSN,
                     latest->table, latest->lsn, lsn);
}

static bool check_view(struct still *still, lsn_t lsn, struct error *err)
{
    const struct group_view *view = still->view;
    if (view->diverged != NULL) {
        still->diverged = mem_format("group %s has diverged: %s", view->name, view->diverged);
    }
    bool ok = check_copies(still, lsn, err);
    for (size_t i = 0; ok && i < view->queue_count; i++) {
        ok = check_queue(still, &view->queues[i], lsn, err);
    }
    if (!ok && err->kind == ERROR_INCONSISTENT) {
        error_record_hint(err, "see where the queues stand with: lockstep status %s", view->name);
    }
    return ok;
}

bool still_settle(struct still *still, lsn_t lsn, struct error *err)
{
    if (lsn == LSN_NONE) {
        error_set(err, ERROR_INCONSISTENT, "nothing has been applied yet, so there is no LSN");
        return error_hint(err, "see why with: lockstep status %s", still->view->name);
    }
    if (lsn < still->floor) {
        return error_set(err, ERROR_INCONSISTENT,
                         "LSN %" PRI_LSN " is below what is applied, copied or in flight: the "
                         "lowest possible is LSN %" PRI_LSN,
                         lsn, still->floor);
    }
    /* A load does not wait for a hold, but it marks the group before it touches a table. Looking
     * for that mark after the view is open shows that none had begun by then. */
    return arrive(still, lsn, err) && target_view_begin(still->target, &still->view->routes, err) &&
           refresh(still, err) && check_view(still, lsn, err);
}

void still_release(struct still *still)
{
    hold_release(still->hold);
    still->hold = NULL;
}

struct target *still_target(const struct still *still)
{
    return still->target;
}

const struct group_view *still_group(const struct still *still)
{
    return still->view;
}

const char *still_diverged(const struct still *still)
{
    return still->diverged;
}

void still_free(struct still *still)
{
    if (still == NULL) {
        return;
    }
    still_release(still);
    target_free(still->target);
    view_free(still->view);
    sourcing_free(&still->sourcing);
    table_copies_free(&still->copies);
    free(still->target_url);
    free(still->diverged);
    free(still);
}
