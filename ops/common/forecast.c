#include "ops/common/forecast.h"

#include "coordinator/rules/obstacle.h"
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

static bool can_drain(struct control *control, const struct group_scan *scan, size_t index,
                      lsn_t point, struct error *obstacle)
{
    const struct queue_state *queue = &scan->group_state->queues[index];
    const struct verdict_queue *facts = &scan->facts[index];
    const struct error *fault = &scan->stores[index].fault;
    if (error_is_transient(fault) && !facts->left_out) {
        return error_set(obstacle, ERROR_FAILED, "queue %s cannot be read for now: %s", queue->name,
                         fault->message);
    }
    bool running = false;
    struct error unknown;
    const struct queue_state *retrying = obstacle_retrying(scan->group_state, queue);
    running = retrying != NULL &&
              control_is_locked(control, ROLE_APPLIER, retrying->name, &running, &unknown) &&
              running;
    struct obstacle found;
    if (!obstacle_find_for_failover(queue, facts, running ? retrying : NULL,
                                    control_now_us(control), point, &found)) {
        return true;
    }
    *obstacle = found.why;
    return false;
}

static bool can_promote(struct control *control, const struct group_state *group, int timeout_ms,
                        struct error *obstacle)
{
    struct target *target = stores_open_target_briefly(control, group, timeout_ms, obstacle);
    struct facts samples = {0};
    bool ok = target != NULL && samples_read(control, group, &samples, obstacle) &&
              target_check_promotion(target, &group->routes, &samples, obstacle);
    facts_free(&samples);
    target_free(target);
    return ok;
}

bool forecast_can_finish(struct control *control, const struct group_scan *scan, lsn_t point,
                         int timeout_ms, struct error *obstacle)
{
    const struct group_state *group = scan->group_state;
    bool ok = true;
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        ok = can_drain(control, scan, i, point, obstacle);
    }
    if (group->queue_count == 0) {
        error_record(obstacle, ERROR_FAILED, "the group has no queue to take a failover LSN from");
        ok = error_hint(obstacle, "add one: lockstep queue add QUEUE --group %s --tables A,B",
                        group->name);
    }
    if (ok && can_promote(control, group, timeout_ms, obstacle)) {
        return true;
    }
    obstacle->kind = ERROR_FAILED;
    return error_wrap(obstacle, "a failover would fail");
}
