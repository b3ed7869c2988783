#include "coordinator/stores.h"

#include "base/text.h"
#include "sources/source.h"

struct queue *stores_open_queue(const struct control *control, const struct group_state *group,
                                const struct queue_state *queue, int timeout_ms, struct error *err)
{
    struct url url = {0};
    struct queue *opened = NULL;
    if (control_resolve(control, queue->store, &url, err)) {
        opened = queue_open(&url, group->name, queue->name, timeout_ms, err);
        url_free(&url);
    }
    if (!opened) {
        error_record_context(err, "queue %s", queue->name);
    }
    return opened;
}

bool stores_queue_info(const struct control *control, const struct group_state *group,
                       const struct queue_state *queue, int timeout_ms, struct queue_info *info,
                       struct error *err)
{
    struct queue *opened = stores_open_queue(control, group, queue, timeout_ms, err);
    if (!opened) {
        return false;
    }
    bool ok = queue_info(opened, info, err) || error_wrap(err, "queue %s", queue->name);
    queue_free(opened);
    return ok;
}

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

struct queue *stores_open_sibling(struct control *control, const struct group_state *group,
                                  const struct queue_state *row, int timeout_ms,
                                  struct queue_info *info, struct error *err)
{
    struct queue *queue = stores_open_queue(control, group, row, timeout_ms, err);
    if (queue != NULL &&
        !((queue_info(queue, info, err) || error_wrap(err, "queue %s", row->name)) &&
          check_is_the_queue(control, row, info, err))) {
        queue_free(queue);
        return NULL;
    }
    return queue;
}

static bool has_applier(struct control *control, const struct queue_state *queue)
{
    bool running = false;
    struct error unknown;
    return control_is_locked(control, ROLE_APPLIER, queue->name, &running, &unknown) && running;
}

bool stores_check_same_file(struct control *control, const struct queue_state *queue,
                            const struct queue_info *info, struct error *err)
{
    return queue->file_identity == 0 || queue->file_identity == info->file_identity ||
           !has_applier(control, queue) ||
           error_set(err, ERROR_FAILED,
                     "queue %s: the file here is not the one that its applier reads", queue->name);
}

bool stores_is_elsewhere(struct control *control, const struct queue_state *queue)
{
    bool stopped_by_target = queue->stopped && queue->stopped_lsn != LSN_NONE;
    return control_has_leases(control) &&
           (queue->last_error == NULL || stopped_by_target ||
            text_starts_with(queue->last_error, STORES_SIBLING_UNREADABLE)) &&
           has_applier(control, queue);
}

bool stores_target_is_receiver(const struct control *control, const struct group_state *group)
{
    struct url url = {0};
    struct error unknown; /* Opening the target will report it. */
    bool is_receiver =
        control_resolve(control, group->target, &url, &unknown) && target_traits(&url).is_receiver;
    url_free(&url);
    return is_receiver;
}

bool stores_check_target_is_database(const struct control *control, const struct group_state *group,
                                     struct error *err)
{
    return !stores_target_is_receiver(control, group) ||
           error_set(err, ERROR_INPUT,
                     "the target of group %s is a receiver, not a database that can be read",
                     group->name);
}

static struct target *open_target(const struct control *control, const struct group_state *group,
                                  const struct target_options *options, struct error *err)
{
    struct url url = {0};
    struct target *opened = NULL;
    if (control_resolve(control, group->target, &url, err)) {
        opened = target_open(&url, options, err);
        url_free(&url);
    }
    if (!opened) {
        error_record_context(err, "group %s", group->name);
    }
    return opened;
}

struct target *stores_open_target(const struct control *control, const struct group_state *group,
                                  bool read_only, int timeout_ms, struct error *err)
{
    const struct target_options options = {
        .group = group->name,
        .read_only = read_only,
        .mirrors_source = group->source_identity != NULL,
        .ignored = group->ignored_objects,
        .lock_timeout_ms = timeout_ms,
    };
    return open_target(control, group, &options, err);
}

struct target *stores_open_target_briefly(const struct control *control,
                                          const struct group_state *group, int timeout_ms,
                                          struct error *err)
{
    const struct target_options options = {
        .group = group->name,
        .read_only = true,
        .lock_timeout_ms = timeout_ms,
        .connect_timeout_ms = timeout_ms + STORES_ANSWER_MS,
        .answer_timeout_ms = timeout_ms + STORES_ANSWER_MS,
    };
    return open_target(control, group, &options, err);
}
