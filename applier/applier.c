#include "applier/applier.h"

#include "applier/apply_session.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/stop.h"
#include "coordinator/store/publish.h"

#define IDLE_POLL_MS 250
#define RETRY_MS 1000
#define SPARE_POLL_MS 50

/* A process that was just killed can keep its lock for a moment. */
#define LOCK_GRACE_MS 200

static struct control_lock *take_lock(struct control *control,
                                      const struct applier_options *options, struct error *err)
{
    for (bool said = false;; said = true) {
        struct control_lock *lock =
            control_lock(control, ROLE_APPLIER, options->queue, LOCK_GRACE_MS, err);
        if (lock != NULL || !options->spare || !error_is_transient(err) || stop_requested()) {
            return lock;
        }
        if (!said) {
            log_info("waiting to take over: %s", err->message);
        }
        stop_wait(-1, SPARE_POLL_MS);
    }
}

static const struct queue_state *find_row(const struct group_state *group, const char *name,
                                          struct error *err)
{
    const struct queue_state *row = group_state_queue(group, name);
    if (row == NULL) {
        error_record(err, ERROR_INPUT, "group %s has no queue %s", group->name, name);
        error_record_hint(err, "name a queue, or apply them all with: lockstep run %s",
                          group->name);
    }
    return row;
}

/* While the group is closed, the failover command applies and publishes. So does a repair
 * while it mends a gap. */
static bool stand_aside(struct control *control, const struct group_state *group,
                        const struct queue_state *row, struct applier_report *report,
                        struct error *err)
{
    report->max_cmt_lsn = row->max_cmt_lsn;
    report->applied_lsn = row->applied_lsn;
    report->held_by = group->phase == GROUP_OPEN ? GATE_LOADING : GATE_FAILOVER;
    return row->applier_generation == group->generation ||
           publish_idle(control, group->name, row->name, group->generation, err);
}

/* One session, or one look at a closed group. */
static bool step(struct control *control, struct group_state **group,
                 const struct applier_options *options, struct applier_report *report,
                 struct error *err)
{
    control_clear_wake(control);
    if (!applier_refresh_group(control, options, group, err)) {
        return false;
    }
    const struct queue_state *row = find_row(*group, options->queue, err);
    if (row == NULL) {
        return false;
    }
    if (options->mode == APPLIER_DRAIN && (*group)->phase != GROUP_FAILED_OVER) {
        return error_set(err, ERROR_FAILED, "group %s has no failover LSN", (*group)->name);
    }
    if (options->mode != APPLIER_DRAIN && ((*group)->phase != GROUP_OPEN || (*group)->mending)) {
        return stand_aside(control, *group, row, report, err);
    }
    return apply_session_run(control, group, options, report, err);
}

/* Whether `err` is now the reason why this process is no longer the queue's applier. */
static bool is_displaced(struct control *control, struct error *err)
{
    struct error lease;
    if (control_check_lease(control, &lease) || lease.kind != ERROR_FENCED) {
        return false;
    }
    *err = lease;
    return true;
}

static bool follow(struct control *control, struct group_state **group,
                   const struct applier_options *options, struct applier_report *report,
                   struct error *err)
{
    bool said_closed = false;
    while (!stop_requested()) {
        if (step(control, group, options, report, err)) {
            if ((*group)->phase == GROUP_FAILED_OVER && !said_closed) {
                log_info("queue %s is idle: group %s has failed over", options->queue,
                         (*group)->name);
            }
            said_closed = (*group)->phase == GROUP_FAILED_OVER;
            stop_wait(control_change_fd(control, (*group)->name), IDLE_POLL_MS);
        } else if (error_is_transient(err)) {
            log_error(err);
            stop_wait(-1, RETRY_MS);
        } else if (err->kind != ERROR_FENCED || is_displaced(control, err)) {
            return false;
        }
    }
    return true;
}

static bool run_to_end(struct control *control, struct group_state **group,
                       const struct applier_options *options, struct applier_report *report,
                       struct error *err)
{
    int64_t deadline_us = clock_monotonic_us() + options->retry_for_ms * US_PER_MS;
    while (!step(control, group, options, report, err)) {
        if (err->kind != ERROR_FENCED || is_displaced(control, err) ||
            clock_monotonic_us() > deadline_us) {
            return false;
        }
    }
    return !stop_requested() ||
           error_set(err, ERROR_FAILED, "queue %s was interrupted", options->queue);
}

bool applier_run(struct control *control, const struct applier_options *options,
                 struct applier_report *report, struct error *err)
{
    *report = (struct applier_report){0};
    struct control_lock *lock = NULL;
    struct group_state *group = group_state_load(control, options->queue, err);
    bool ok = group != NULL && find_row(group, options->queue, err) != NULL;
    if (ok && options->mode != APPLIER_DRAIN) {
        /* Every session reads the group state after this, so a change is either seen or
         * acknowledged. */
        lock = take_lock(control, options, err);
        ok = lock != NULL || (options->spare && stop_requested());
    }
    if (ok && options->mode == APPLIER_FOLLOW) {
        ok = follow(control, &group, options, report, err);
        while (!ok && options->spare && lock != NULL && err->kind == ERROR_FENCED) {
            log_warning("becoming a spare again: %s", err->message);
            control_unlock(lock);
            lock = take_lock(control, options, err);
            ok = lock != NULL ? follow(control, &group, options, report, err) : stop_requested();
        }
    } else if (ok) {
        ok = !stop_requested() ? run_to_end(control, &group, options, report, err)
                               : error_set(err, ERROR_FAILED, "interrupted");
    }
    if (lock != NULL) {
        control_unlock(lock);
    }
    group_state_free(group);
    return ok;
}
