#include "ops/common/forecast.h"

#include "base/clock.h"
#include "coordinator/store/samples.h"
#include "coordinator/stores.h"
#include "targets/promotion.h"

const char *forecast_name(enum forecast_kind kind)
{
    static const char *const names[] = {
        [FORECAST_CONSISTENT] = "consistent", [FORECAST_INCONSISTENT] = "inconsistent",
        [FORECAST_BLOCKED] = "blocked",       [FORECAST_TARGET_UNREACHABLE] = "target_unreachable",
        [FORECAST_SYNC_OFF] = "sync_off",
    };
    return names[kind];
}

static bool blame(const struct queue_state *queue, const char *state, lsn_t point,
                  struct error *obstacle)
{
    error_record(obstacle, ERROR_FAILED, "queue %s %s short of LSN %" PRI_LSN ": %s", queue->name,
                 state, point, queue->last_error != NULL ? queue->last_error : "it was stopped");
    return error_hint(obstacle, "%s", queue->last_hint != NULL ? queue->last_hint : "");
}

/* A short wait for a lock is no obstacle, and neither is what a dead applier last reported. */
static bool keeps_failing(struct control *control, const struct queue_state *queue)
{
    bool running = false;
    struct error unknown;
    return !queue->stopped && queue->last_error != NULL && queue->pending_time_us != 0 &&
           control_now_us(control) - queue->pending_time_us >
               queue->settings.stall_alert_ms * US_PER_MS &&
           control_is_locked(control, ROLE_APPLIER, queue->name, &running, &unknown) && running;
}

static bool can_drain(struct control *control, const struct group_scan *survey, size_t index,
                      lsn_t point, struct error *obstacle)
{
    const struct queue_state *queue = &survey->view->queues[index];
    const struct verdict_queue *facts = &survey->facts[index];
    const struct error *fault = &survey->stores[index].fault;
    if (error_is_transient(fault) && !facts->left_out) {
        return error_set(obstacle, ERROR_FAILED, "queue %s cannot be read for now: %s", queue->name,
                         fault->message);
    }
    if (verdict_is_drained(queue, facts, point)) {
        return true;
    }
    /* A stop at no transaction is for damage, which the point allows for. */
    if (queue->stopped && queue->stopped_lsn != LSN_NONE && queue->stopped_lsn <= point &&
        !progress_contains(&facts->progress, queue->stopped_lsn)) {
        return blame(queue, "is stopped", point, obstacle);
    }
    return !keeps_failing(control, queue) || blame(queue, "keeps failing", point, obstacle);
}

static bool can_promote(struct control *control, const struct group_state *view, int timeout_ms,
                        struct error *obstacle)
{
    struct target *target = stores_open_target_briefly(control, view, timeout_ms, obstacle);
    struct facts samples = {0};
    bool ok = target != NULL && samples_read(control, view, &samples, obstacle) &&
              target_check_promotion(target, &view->routes, &samples, obstacle);
    facts_free(&samples);
    target_free(target);
    return ok;
}

bool forecast_can_finish(struct control *control, const struct group_scan *survey, lsn_t point,
                         int timeout_ms, struct error *obstacle)
{
    const struct group_state *view = survey->view;
    bool ok = true;
    for (size_t i = 0; ok && i < view->queue_count; i++) {
        ok = can_drain(control, survey, i, point, obstacle);
    }
    if (view->queue_count == 0) {
        error_record(obstacle, ERROR_FAILED, "the group has no queue to take a point from");
        ok = error_hint(obstacle, "add one: lockstep queue add QUEUE --group %s --tables A,B",
                        view->name);
    }
    if (ok && can_promote(control, view, timeout_ms, obstacle)) {
        return true;
    }
    obstacle->kind = ERROR_FAILED;
    return error_wrap(obstacle, "a failover would fail");
}
