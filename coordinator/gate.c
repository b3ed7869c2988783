#include "coordinator/gate.h"

const struct queue_view *gate_most_behind(const struct group_view *view)
{
    const struct queue_view *behind = NULL;
    for (size_t i = 0; i < view->queue_count; i++) {
        const struct queue_view *queue = &view->queues[i];
        if (queue->settings.sync && (!behind || queue->max_cmt_lsn < behind->max_cmt_lsn)) {
            behind = queue;
        }
    }
    return behind;
}

static void tighten(struct gate_limit *limit, struct gate_limit bound)
{
    if (bound.lsn < limit->lsn) {
        *limit = bound;
    }
}

struct gate_limit gate_limit_for(const struct group_view *view, const struct queue_view *queue)
{
    if (view->phase == GROUP_CLOSING) {
        return (struct gate_limit){LSN_NONE, GATE_FAILOVER, NULL};
    }
    if (view->phase == GROUP_FAILED_OVER) {
        return (struct gate_limit){lsn_min(queue->max_cmt_lsn, view->failover_lsn), GATE_FAILOVER,
                                   NULL};
    }
    if (queue->paused) {
        return (struct gate_limit){LSN_NONE, GATE_PAUSED, NULL};
    }
    if (queue->loading) {
        return (struct gate_limit){LSN_NONE, GATE_LOADING, NULL};
    }
    if (view->hold == HOLD_FROZEN) {
        return (struct gate_limit){LSN_NONE, GATE_HOLD, NULL};
    }

    /* Of equal bounds the earliest is named, so a sibling is blamed only when its progress would
     * let this queue move. */
    struct gate_limit limit = {queue->max_cmt_lsn, GATE_OPEN, NULL};
    tighten(&limit, (struct gate_limit){view->applyupto_lsn, GATE_APPLYUPTO, NULL});
    if (view->hold == HOLD_AT) {
        tighten(&limit, (struct gate_limit){view->hold_lsn, GATE_HOLD, NULL});
    }
    const struct queue_view *behind = queue->settings.sync ? gate_most_behind(view) : NULL;
    if (behind) {
        tighten(&limit, (struct gate_limit){behind->max_cmt_lsn, GATE_SIBLING, behind->name});
    }
    return limit;
}
