/* Makes a drained target ready for the application. */
#include "ops/failover/steps.h"

#include "base/clock.h"
#include "base/crash.h"
#include "base/lsn_text.h"
#include "coordinator/failover_record.h"
#include "coordinator/store/samples.h"
#include "coordinator/stores.h"
#include "ops/common/write_fence.h"

static lsn_t highest_received(const struct failover *run)
{
    lsn_t lsn = run->point.lsn;
    for (size_t i = 0; i < run->group_state->queue_count; i++) {
        lsn = lsn_max(lsn, run->group_state->queues[i].max_cmt_lsn);
    }
    return lsn;
}

bool failover_promote(const struct failover *run, struct failover_report *report, struct error *err)
{
    struct facts samples = {0};
    const struct promotion_request request = {
        .routes = &run->group_state->routes,
        .lsn = run->point.lsn,
        .sequence_gap = run->options->is_planned ? 0 : run->group_state->settings.sequence_gap,
        .samples = &samples,
        .received_lsn = highest_received(run),
        .now_us = clock_wall_us(),
        .is_finished = run->point.finished,
        .is_planned = run->options->is_planned,
    };
    struct target *target =
        stores_open_target(run->control, run->group_state, false, run->options->timeout_ms, err);
    bool ok = target != NULL && samples_read(run->control, run->group_state, &samples, err) &&
              target_promote(target, &request, &report->arena, &report->promotion, err);
    facts_free(&samples);
    target_free(target);
    /* A switchover can still be undone here, and lifts the fence when it no longer can. */
    ok = ok &&
         (run->options->is_planned || write_fence(run->control, run->group_state->target,
                                                  WRITE_FENCE_LIFT, run->options->timeout_ms, err));
    if (ok) {
        CRASH_POINT("failover.promoted");
        return phase_finish(run->control, run->group_state->name, err) &&
               CRASH_POINT("failover.finished") &&
               failover_record_refresh(run->control, run->group_state->name, err);
    }
    error_record_context(err, "group %s has reached LSN %s, but is not ready for writes",
                         run->group_state->name, lsn_text(run->point.lsn).text);
    return error_hint(err, "%s; then run again: lockstep failover %s",
                      err->hint[0] != '\0' ? err->hint : "fix the cause", run->group_state->name);
}
