#include "applier/agent/barrier_check.h"

#include "base/lsn_text.h"
#include "base/text.h"
#include "coordinator/rules/barrier.h"
#include "coordinator/store/group_state.h"

static bool is_in_round(const struct agent_context *context, const char *queue)
{
    for (size_t i = 0; i < context->queue_count; i++) {
        if (text_equal(context->queues[i].name, queue)) {
            return true;
        }
    }
    return false;
}

static bool take_progress(struct target *target, struct group_state *group, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        struct progress progress = {0};
        ok = target_read_progress(target, group->queues[i].name, &progress, err);
        group->queues[i].applied_lsn = progress.watermark;
        progress_free(&progress);
    }
    return ok;
}

static bool check_turn(const struct agent_context *context, const struct group_state *group,
                       const struct batch *batch, struct error *err)
{
    lsn_t lsn = batch->items[0].work.lsn;
    if (batch_carried_barrier(batch, batch->count) == LSN_NONE) {
        return batch->items[0].skip || barrier_is_applied(group, lsn) ||
               error_set(err, ERROR_UNAVAILABLE, "the target lacks the schema change at LSN %s",
                         lsn_text(lsn).text);
    }
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        if (!is_in_round(context, queue->name) && barrier_is_ahead_of(queue, lsn)) {
            return error_set(
                err, ERROR_UNAVAILABLE,
                "the target lacks what queue %s has before the schema change at LSN %s",
                queue->name, lsn_text(lsn).text);
        }
    }
    return true;
}

bool barrier_check(const struct agent_context *context, struct target *target,
                   const struct batch *batch, struct error *err)
{
    if (!batch_is_barrier(batch) || context->is_drain) {
        return true;
    }
    if (context->has_every_queue && batch_carried_barrier(batch, batch->count) != LSN_NONE) {
        return true;
    }
    struct control *control = control_open_again(context->control, err);
    struct group_state *group =
        control != NULL ? group_state_load(control, context->publisher.group, err) : NULL;
    bool ok = group != NULL && take_progress(target, group, err) &&
              check_turn(context, group, batch, err);
    group_state_free(group);
    control_free(control);
    return ok;
}
