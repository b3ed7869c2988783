#include "applier/sibling.h"

#include "applier/common/job.h"
#include "coordinator/forwarded_queue.h"
#include "coordinator/store/forwarding.h"

/* After a failure of stores_open_sibling, which `err` goes on to describe. */
static bool can_be_forwarded(struct control *control, const struct queue_state *row,
                             struct error *err)
{
    bool running = false;
    if (!control_has_leases(control) || error_is_transient(err) ||
        !control_is_locked(control, ROLE_APPLIER, row->name, &running, err)) {
        return false;
    }
    if (!running) {
        error_record(err, err->kind, "%s, and no applier is running to forward it", err->message);
        error_record_hint(err, "on the host that has its store, run: lockstep apply %s", row->name);
    }
    return running;
}

enum sibling_access sibling_find_access(struct control *control, const struct group_state *group,
                                        const struct queue_state *row, struct error *err)
{
    struct queue_info info;
    struct queue *queue =
        stores_open_sibling(control, group, row, APPLIER_QUEUE_TIMEOUT_MS, &info, err);
    bool is_here = queue != NULL;
    queue_free(queue);
    if (is_here) {
        return SIBLING_READABLE;
    }
    /* Before its applier has published, a file that is here cannot be told from a namesake. */
    if (control_has_leases(control) && row->applier_generation == 0) {
        return SIBLING_UNPUBLISHED;
    }
    error_record_hint(err,
                      "make that store readable where an applier runs, or let each queue "
                      "commit for itself with: lockstep modify %s mode=received",
                      group->name);
    return can_be_forwarded(control, row, err) ? SIBLING_READABLE : SIBLING_UNREADABLE;
}

struct queue *sibling_open(struct control *control, const struct group_state *group,
                           const char *name, struct queue_info *info, bool *is_forwarded,
                           struct error *err)
{
    const struct queue_state *row = group_state_queue(group, name);
    struct queue *queue =
        stores_open_sibling(control, group, row, APPLIER_QUEUE_TIMEOUT_MS, info, err);
    *is_forwarded = queue == NULL;
    if (queue != NULL || !can_be_forwarded(control, row, err) ||
        !forwarding_withdraw(control, name, 0, err)) {
        return queue;
    }
    queue = forwarded_queue_open(control, name, APPLIER_QUEUE_TIMEOUT_MS);
    if (!queue_info(queue, info, err)) {
        queue_free(queue);
        return NULL;
    }
    return queue;
}
