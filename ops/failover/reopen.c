#include "ops/failover/reopen.h"

#include "base/crash.h"
#include "base/log.h"
#include "base/lsn_text.h"
#include "base/mem.h"
#include "coordinator/store/phase.h"
#include "coordinator/stores.h"
#include "ops/common/group_scan.h"

#include <stdlib.h>
#include <string.h>

static int timeout_ms_of(const struct group_state *view)
{
    return (int)view->settings.lock_timeout_ms;
}

/* Takes the group's failover lock, and reads the view again under it. */
static struct control_lock *lock_group(struct control *control, struct group_state **view,
                                       struct error *err)
{
    struct control_lock *lock =
        control_lock(control, ROLE_FAILOVER, (*view)->name, timeout_ms_of(*view), err);
    if (lock != NULL && !group_state_refresh(control, view, err)) {
        control_unlock(lock);
        return NULL;
    }
    return lock;
}

/* Makes the store anew if it was lost, so that the queue can be fed again after a reopen. */
static bool empty_store(struct control *control, const struct group_state *view,
                        const struct queue_state *queue, lsn_t lsn, int64_t time_us,
                        struct error *err)
{
    struct url url = {0};
    struct queue *store = NULL;
    bool ok = control_resolve(control, queue->store, &url, err) &&
              queue_create(&url, view->name, queue->name, lsn, err);
    if (ok) {
        store = queue_open(&url, view->name, queue->name, timeout_ms_of(view), err);
    }
    ok = store != NULL && queue_set_closed(store, true, err) && CRASH_POINT("purge.closed") &&
         queue_purge(store, lsn, time_us, err) && CRASH_POINT("purge.emptied");
    if (!ok && !error_is_transient(err)) {
        error_record_hint(err, "if its store is beyond repair, move it away and purge again");
    }
    queue_free(store);
    url_free(&url);
    return ok;
}

/* A kill between two steps must not let a reopened group pass over transactions that are sent
 * again. So whatever says "done through" comes down before the queue does; in between, the applier
 * refuses the queue until the purge is repeated. */
static bool purge_queue(struct control *control, const struct group_scan *survey, size_t index,
                        const struct phase_point *point, struct target *target, struct error *err)
{
    const struct group_state *view = survey->view;
    const struct queue_state *queue = &view->queues[index];
    const struct verdict_queue *facts = &survey->facts[index];
    /* After a forced failover a queue can stand on either side of the point. */
    lsn_t lsn = lsn_max(lsn_min(point->lsn, applied_through(queue, &facts->progress)),
                        lsn_max(facts->progress.highest_lsn, queue->start_lsn));
    struct phase_position position = {.complete_lsn = lsn, .applied_lsn = lsn, .purged = true};
    /* The position is set twice because a running applier can publish anew in between. */
    bool ok = phase_set_position(control, view->name, queue->name, &position, err) &&
              CRASH_POINT("purge.position_lowered") &&
              target_rewind(target, queue->name, lsn, err) && CRASH_POINT("purge.target_rewound") &&
              empty_store(control, view, queue, lsn, lsn == point->lsn ? point->time_us : 0, err);
    position.emptied = true;
    ok = ok && phase_set_position(control, view->name, queue->name, &position, err);
    return ok || error_wrap(err, "purging queue %s", queue->name);
}

static bool is_named(const struct group_state *view, size_t index, const char *name)
{
    return strcmp(name, view->name) == 0 || strcmp(name, view->queues[index].name) == 0;
}

static bool check_drained(struct group_scan *survey, const char *name, struct error *err)
{
    const struct group_state *view = survey->view;
    for (size_t i = 0; i < view->queue_count; i++) {
        if (!is_named(view, i, name)) {
            continue;
        }
        group_scan_scan(survey, i);
        if (error_is_transient(&survey->stores[i].fault)) {
            *err = survey->stores[i].fault;
            return false;
        }
        if (!verdict_is_drained(&view->queues[i], &survey->facts[i], view->failover_lsn)) {
            error_record(err, ERROR_FAILED,
                         "queue %s still has transactions to apply at or below LSN %s",
                         view->queues[i].name, lsn_text(view->failover_lsn).text);
            return error_hint(err, "finish the failover first: lockstep failover %s", view->name);
        }
    }
    return true;
}

static bool purge(struct control *control, const struct group_state *view, const char *name,
                  struct error *err)
{
    if (view->phase != GROUP_FAILED_OVER) {
        error_record(err, ERROR_INPUT, "group %s has not failed over, so nothing is stranded",
                     view->name);
        return error_hint(err, "purgeq is for after: lockstep failover %s", view->name);
    }
    struct phase_point point = {0};
    struct target *target = NULL;
    struct group_scan *survey = group_scan_new(control, view, timeout_ms_of(view));
    if (phase_load_point(control, view, &point, err) &&
        group_scan_read_target(survey, control, timeout_ms_of(view), err) &&
        check_drained(survey, name, err)) {
        target = stores_open_target(control, view, false, timeout_ms_of(view), err);
    }
    bool ok = target != NULL;
    for (size_t i = 0; ok && i < view->queue_count; i++) {
        ok = !is_named(view, i, name) || purge_queue(control, survey, i, &point, target, err);
    }
    target_free(target);
    group_scan_free(survey);
    phase_point_free(&point);
    return ok;
}

bool reopen_purge(struct control *control, const char *name, struct error *err)
{
    struct group_state *view = group_state_load(control, name, err);
    struct control_lock *lock = view != NULL ? lock_group(control, &view, err) : NULL;
    bool ok = lock != NULL && purge(control, view, name, err);
    control_unlock(lock);
    group_state_free(view);
    return ok;
}

/* A lost queue does not keep the group closed: it holds it back, and status names it. */
static bool open_queues(struct control *control, const struct group_state *view, int timeout_ms,
                        struct error *err)
{
    for (size_t i = 0; i < view->queue_count; i++) {
        struct queue *queue = stores_open_queue(control, view, &view->queues[i], timeout_ms, err);
        bool ok = queue != NULL && queue_set_closed(queue, false, err) &&
                  CRASH_POINT("reopen.queue_opened");
        queue_free(queue);
        if (!ok && error_is_transient(err)) {
            return false;
        }
        if (!ok) {
            log_warning("%s; once it is back, run: lockstep modify %s reopen", err->message,
                        view->name);
        }
    }
    return true;
}

bool reopen_view(struct control *control, const struct group_state *view, int timeout_ms,
                 struct error *err)
{
    char *diverged = NULL;
    if (view->phase == GROUP_FAILED_OVER) {
        diverged = mem_format("it was reopened after a failover at LSN %s"
                              ", and the target may have been written to since",
                              lsn_text(view->failover_lsn).text);
    }
    /* The phase goes first: killed after it, the queues of an open group refuse their producers
     * until a repeat, whereas a group that has failed over must never have open queues. */
    bool ok = (view->phase == GROUP_OPEN || phase_open(control, view->name, diverged, err)) &&
              CRASH_POINT("reopen.group_opened") && open_queues(control, view, timeout_ms, err);
    free(diverged);
    return ok;
}

bool reopen_group(struct control *control, const char *group, struct error *err)
{
    struct group_state *view = group_state_load_group(control, group, err);
    struct control_lock *lock = view != NULL ? lock_group(control, &view, err) : NULL;
    bool ok = lock != NULL && reopen_view(control, view, timeout_ms_of(view), err);
    control_unlock(lock);
    group_state_free(view);
    return ok;
}

bool reopen_trust(struct control *control, const char *group, struct error *err)
{
    struct group_state *view = group_state_load_group(control, group, err);
    if (view == NULL) {
        return false;
    }
    /* Trust opens the gates behind which a running load is copying. */
    struct control_lock *lock = control_lock(control, ROLE_LOADER, group, timeout_ms_of(view), err);
    struct target *target =
        lock != NULL ? stores_open_target(control, view, false, timeout_ms_of(view), err) : NULL;
    bool ok = target != NULL && target_trust(target, err) && CRASH_POINT("modify.target_trusted") &&
              phase_trust(control, view->name, err);
    target_free(target);
    control_unlock(lock);
    group_state_free(view);
    return ok;
}
