#include "applier/sibling.h"

#include "coordinator/forwarded_queue.h"
#include "coordinator/store/forwarding.h"

/* Where hosts can differ, a file with the queue's name may be a copy or a leftover. A clone of the
 * whole disk even has its identity, but falls behind what is published. */
static bool check_is_the_queue(const struct control *control, const struct queue_state *row,
                               const struct queue_info *info, struct error *err)
{
    return !control_has_leases(control) || info->file_identity == 0 ||
           (info->file_identity == row->file_identity && info->complete_lsn >= row->max_cmt_lsn) ||
           error_set(err, ERROR_FAILED,
                     "queue %s: the file here is not the one that its applier last read",
                     row->name);
}

static struct queue *open_here(struct control *control, const struct group_state *group,
                               const struct queue_state *row, struct queue_info *info,
                               struct error *err)
{
    struct queue *queue = stores_open_queue(control, group, row, APPLIER_QUEUE_TIMEOUT_MS, err);
    if (queue != NULL &&
        !((queue_info(queue, info, err) || error_wrap(err, "queue %s", row->name)) &&
          check_is_the_queue(control, row, info, err))) {
        queue_free(queue);
        return NULL;
    }
    return queue;
}

/* After a failure of open_here, which `err` goes on to describe. */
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

bool sibling_is_readable(struct control *control, const struct group_state *group,
                         const struct queue_state *row, struct error *err)
{
    struct queue_info info;
    struct queue *queue = open_here(control, group, row, &info, err);
    bool is_here = queue != NULL;
    queue_free(queue);
    if (!is_here) {
        error_record_hint(err,
                          "make that store readable where an applier runs, or let each queue "
                          "commit for itself with: lockstep modify %s mode=received",
                          group->name);
    }
    return is_here || can_be_forwarded(control, row, err);
}

struct queue *sibling_open(struct control *control, const struct group_state *group,
                           const char *name, struct queue_info *info, bool *is_forwarded,
                           struct error *err)
{
    const struct queue_state *row = group_state_queue(group, name);
    struct queue *queue = open_here(control, group, row, info, err);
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
