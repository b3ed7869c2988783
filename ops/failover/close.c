/* Makes what the queues and the target hold final. */
#include "ops/failover/steps.h"

#include "base/crash.h"
#include "base/log.h"
#include "coordinator/stores.h"

static bool close_queues(struct failover *run, struct error *err)
{
    for (size_t i = 0; i < run->group_state->queue_count; i++) {
        struct group_scan_store *store = &run->scan->stores[i];
        if (store->queue == NULL || queue_set_closed(store->queue, true, err)) {
            CRASH_POINT("failover.queue_closed");
            continue;
        }
        /* What such a queue may yet receive cannot move a stored point. */
        if (store->fault.kind == ERROR_NONE && !run->scan->facts[i].left_out) {
            return error_wrap(err, "closing queue %s", run->group_state->queues[i].name);
        }
        log_warning("queue %s could not be closed: %s", run->group_state->queues[i].name,
                    err->message);
    }
    return true;
}

bool failover_fence_target(struct failover *run, struct error *err)
{
    struct target *target =
        stores_open_target(run->control, run->group_state, false, run->options->timeout_ms, err);
    bool ok =
        target != NULL && (!control_has_leases(run->control) || target_end_copies(target, err));
    for (size_t i = 0; ok && i < run->group_state->queue_count; i++) {
        int64_t epoch = 0;
        struct progress progress = {0};
        ok = target_claim(target, run->group_state->queues[i].name, &epoch, &progress, err) &&
             CRASH_POINT("failover.epoch_raised");
        progress_free(&progress);
    }
    target_free(target);
    return ok;
}

bool failover_close(struct failover *run, struct error *err)
{
    const char *group = run->options->group;
    if (!phase_close(run->control, group, err)) {
        return false;
    }
    CRASH_POINT("failover.closing");
    if (close_queues(run, err) && failover_fence_target(run, err) &&
        CRASH_POINT("failover.fenced") && failover_assess(run, NEW_FRAMES, err)) {
        return true;
    }
    return error_hint(err,
                      "%s run failover again, or go back to replicating with: "
                      "lockstep modify %s reopen",
                      err->kind == ERROR_HELD ? "resume or end the process that has the lock, then"
                                              : "fix that, then",
                      group);
}
