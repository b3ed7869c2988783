#include "ops/reopen/reopen.h"

#include "base/crash.h"
#include "base/log.h"
#include "base/lsn_text.h"
#include "base/mem.h"
#include "coordinator/failover_record.h"
#include "coordinator/store/phase.h"
#include "coordinator/stores.h"
#include "ops/common/group_scan.h"
#include "targets/record.h"

#include <stdlib.h>
#include <string.h>

static int timeout_ms_of(const struct group_state *group)
{
    return (int)group->settings.lock_timeout_ms;
}

/* Takes the group's failover lock, and reads the group state again under it. */
static struct control_lock *lock_group(struct control *control, struct group_state **group,
                                       struct error *err)
{
    struct control_lock *lock =
        control_lock(control, ROLE_FAILOVER, (*group)->name, timeout_ms_of(*group), err);
    if (lock != NULL && !group_state_refresh(control, group, err)) {
        control_unlock(lock);
        return NULL;
    }
    return lock;
}

/* Makes the store anew if it was lost, so that the queue can be fed again after a reopen. */
static bool empty_store(struct control *control, const struct group_state *group,
                        const struct queue_state *queue, lsn_t lsn, int64_t time_us,
                        struct error *err)
{
    struct url url = {0};
    struct queue *store = NULL;
    bool ok = control_resolve(control, queue->store, &url, err) &&
              queue_create(&url, group->name, queue->name, lsn, err);
    if (ok) {
        store = queue_open(&url, group->name, queue->name, timeout_ms_of(group), err);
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
static bool purge_queue(struct control *control, const struct group_scan *scan, size_t index,
                        const struct phase_point *point, struct target *target, struct error *err)
{
    const struct group_state *group = scan->group_state;
    const struct queue_state *queue = &group->queues[index];
    const struct verdict_queue *facts = &scan->facts[index];
    /* After a forced failover a queue can stand on either side of the point. One that joined
     * above the point joins again there. */
    lsn_t lsn = lsn_max(lsn_min(point->lsn, applied_through(queue, &facts->progress)),
                        facts->progress.highest_lsn);
    struct phase_position position = {.complete_lsn = lsn, .applied_lsn = lsn, .purged = true};
    /* The position is set twice because a running applier can publish anew in between. */
    bool ok = phase_set_position(control, group->name, queue->name, &position, err) &&
              CRASH_POINT("purge.position_lowered") &&
              target_rewind(target, queue->name, lsn, err) && CRASH_POINT("purge.target_rewound") &&
              empty_store(control, group, queue, lsn, lsn == point->lsn ? point->time_us : 0, err);
    position.emptied = true;
    ok = ok && phase_set_position(control, group->name, queue->name, &position, err);
    return ok || error_wrap(err, "purging queue %s", queue->name);
}

static bool is_named(const struct group_state *group, size_t index, const char *name)
{
    return strcmp(name, group->name) == 0 || strcmp(name, group->queues[index].name) == 0;
}

static bool check_drained(struct group_scan *scan, const char *name, struct error *err)
{
    const struct group_state *group = scan->group_state;
    for (size_t i = 0; i < group->queue_count; i++) {
        if (!is_named(group, i, name)) {
            continue;
        }
        group_scan_scan(scan, i);
        if (error_is_transient(&scan->stores[i].fault)) {
            *err = scan->stores[i].fault;
            return false;
        }
        if (!verdict_is_drained(&group->queues[i], &scan->facts[i], group->failover_lsn)) {
            error_record(err, ERROR_FAILED,
                         "queue %s still has transactions to apply at or below LSN %s",
                         group->queues[i].name, lsn_text(group->failover_lsn).text);
            return error_hint(err, "finish the failover first: lockstep failover %s", group->name);
        }
    }
    return true;
}

static bool purge(struct control *control, const struct group_state *group, const char *name,
                  struct error *err)
{
    if (group->phase != GROUP_FAILED_OVER) {
        error_record(err, ERROR_INPUT, "group %s has not failed over, so nothing is stranded",
                     group->name);
        return error_hint(err, "purgeq is for after: lockstep failover %s", group->name);
    }
    struct phase_point point = {0};
    struct target *target = NULL;
    struct group_scan *scan = group_scan_new(control, group, timeout_ms_of(group));
    if (phase_load_point(control, group, &point, err) &&
        group_scan_read_target(scan, control, timeout_ms_of(group), err) &&
        check_drained(scan, name, err)) {
        target = stores_open_target(control, group, false, timeout_ms_of(group), err);
    }
    bool ok = target != NULL;
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        ok = !is_named(group, i, name) || purge_queue(control, scan, i, &point, target, err);
    }
    target_free(target);
    group_scan_free(scan);
    phase_point_free(&point);
    return ok;
}

bool reopen_purge(struct control *control, const char *name, struct error *err)
{
    struct group_state *group = group_state_load(control, name, err);
    struct control_lock *lock = group != NULL ? lock_group(control, &group, err) : NULL;
    bool ok = lock != NULL && purge(control, group, name, err);
    control_unlock(lock);
    group_state_free(group);
    return ok;
}

/* A lost queue does not keep the group closed: it holds it back, and status names it. */
static bool open_queues(struct control *control, const struct group_state *group, int timeout_ms,
                        struct error *err)
{
    for (size_t i = 0; i < group->queue_count; i++) {
        struct queue *queue = stores_open_queue(control, group, &group->queues[i], timeout_ms, err);
        bool ok = queue != NULL && queue_set_closed(queue, false, err) &&
                  CRASH_POINT("reopen.queue_opened");
        queue_free(queue);
        if (!ok && error_is_transient(err)) {
            return false;
        }
        if (!ok) {
            log_warning("%s; once it is back, run: lockstep modify %s reopen", err->message,
                        group->name);
        }
    }
    return true;
}

bool reopen_locked(struct control *control, const struct group_state *group, int timeout_ms,
                   struct error *err)
{
    char *diverged = NULL;
    if (group->phase == GROUP_FAILED_OVER) {
        diverged = mem_format("it was reopened after a failover at LSN %s"
                              ", and the target may have been written to since",
                              lsn_text(group->failover_lsn).text);
    }
    /* The phase goes first: killed after it, the queues of an open group refuse their producers
     * until a repeat, whereas a group that has failed over must never have open queues. */
    bool ok = (group->phase == GROUP_OPEN || phase_open(control, group->name, diverged, err)) &&
              CRASH_POINT("reopen.group_opened") && open_queues(control, group, timeout_ms, err);
    free(diverged);
    return ok;
}

/* A failover must be easy to abandon even while the target is out of reach. */
static void lift_fence(struct control *control, const char *group)
{
    struct error err = {0};
    if (!failover_record_reopen(control, group, &err)) {
        log_warning("the target was not reopened: %s; if failover --target has fenced it, run "
                    "again: lockstep modify %s reopen",
                    err.message, group);
    }
}

bool reopen_group(struct control *control, const char *group, struct error *err)
{
    struct group_state *state = group_state_load_group(control, group, err);
    struct control_lock *lock = state != NULL ? lock_group(control, &state, err) : NULL;
    bool ok = lock != NULL && reopen_locked(control, state, timeout_ms_of(state), err);
    if (ok) {
        lift_fence(control, state->name);
    }
    control_unlock(lock);
    group_state_free(state);
    return ok;
}

bool reopen_trust(struct control *control, const char *group, struct error *err)
{
    struct group_state *state = group_state_load_group(control, group, err);
    if (state == NULL) {
        return false;
    }
    if (state->mending) {
        group_state_free(state);
        error_record(err, ERROR_INCONSISTENT, "the repair of a gap has not finished");
        return error_hint(err, "run: lockstep verify %s --repair", group);
    }
    /* Trust opens the gates behind which a running load is copying. */
    struct control_lock *lock =
        control_lock(control, ROLE_LOADER, group, timeout_ms_of(state), err);
    struct target *target =
        lock != NULL ? stores_open_target(control, state, false, timeout_ms_of(state), err) : NULL;
    bool ok = target != NULL && target_check_following(target, err) && target_trust(target, err) &&
              CRASH_POINT("modify.target_trusted") && phase_trust(control, state->name, err) &&
              failover_record_write(control, target, state->name, err);
    target_free(target);
    control_unlock(lock);
    group_state_free(state);
    return ok;
}
