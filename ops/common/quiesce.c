#include "ops/common/quiesce.h"

#include "base/deadline.h"
#include "base/lsn_text.h"
#include "coordinator/rules/obstacle.h"
#include "coordinator/stores.h"

static bool check_open(const struct group_state *group, struct error *err)
{
    if (group->phase == GROUP_OPEN) {
        return true;
    }
    error_set(err, ERROR_FAILED,
              "group %s is closed by a failover, so its tables and queues cannot change",
              group->name);
    return error_hint(err, "to replicate again, run: lockstep modify %s reopen", group->name);
}

bool quiesce_check_open(struct control *control, const char *group, struct error *err)
{
    struct group_state *state = group_state_load(control, group, err);
    bool ok = state != NULL && check_open(state, err);
    group_state_free(state);
    return ok;
}

/* From the queues themselves: mcgsync lags behind them. */
static bool find_common_lsn(struct control *control, const struct group_state *group,
                            int timeout_ms, lsn_t *lsn, struct error *err)
{
    *lsn = LSN_NONE;
    for (size_t i = 0; i < group->queue_count; i++) {
        struct queue_info info;
        if (!stores_queue_info(control, group, &group->queues[i], timeout_ms, &info, err)) {
            return false;
        }
        if (i > 0 && info.complete_lsn != *lsn) {
            error_set(err, ERROR_INCONSISTENT,
                      "the queues of group %s end at different LSNs: %s is complete through LSN %s "
                      "and %s "
                      "through LSN %s",
                      group->name, group->queues[0].name, lsn_text(*lsn).text,
                      group->queues[i].name, lsn_text(info.complete_lsn).text);
            return error_hint(
                err, "tables and queues can change only when every queue has applied through the "
                     "same LSN: feed the queues that are behind, then try again");
        }
        *lsn = info.complete_lsn;
    }
    return true;
}

/* Refuses a queue that waiting would not drain. */
static bool check_draining(struct control *control, const struct group_state *group,
                           const struct queue_state *queue, lsn_t lsn, struct error *err)
{
    bool running = false;
    struct obstacle obstacle;
    if (!control_is_locked(control, ROLE_APPLIER, queue->name, &running, err)) {
        return false;
    }
    if (!obstacle_find_halt(group, queue, running, lsn, &obstacle)) {
        return true;
    }
    error_set(err, ERROR_INCONSISTENT, "queue %s is not drained: it has applied through %s, and %s",
              queue->name, lsn_text_behind(queue->applied_lsn, lsn, NULL, 0).text,
              obstacle.why.message);
    return error_hint(err, "%s; then try again", obstacle.why.hint);
}

/* *behind is a queue that is still draining, or NULL. */
static bool find_behind(struct control *control, const struct group_state *group, lsn_t lsn,
                        const struct queue_state **behind, struct error *err)
{
    *behind = NULL;
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        if (applied_as_published(queue) < lsn) {
            if (!check_draining(control, group, queue, lsn, err)) {
                return false;
            }
            *behind = queue;
        }
    }
    return true;
}

static bool await_drained(struct control *control, struct group_state **group, lsn_t lsn,
                          struct deadline *deadline, struct error *err)
{
    const struct queue_state *behind = NULL;
    while (check_open(*group, err) && find_behind(control, *group, lsn, &behind, err)) {
        if (behind == NULL) {
            return true;
        }
        if (!deadline_pause(deadline)) {
            error_set(err, ERROR_TIMEOUT,
                      "timed out while queue %s drained: it has applied through %s", behind->name,
                      lsn_text_behind(behind->applied_lsn, lsn, NULL, 0).text);
            return error_hint(err, "nothing was changed; try again with a longer --timeout");
        }
        if (!group_state_refresh(control, group, err)) {
            return false;
        }
    }
    return false;
}

struct hold *quiesce_take(struct control *control, const char *group, const char *purpose,
                          int timeout_ms, lsn_t *lsn, struct error *err)
{
    struct deadline deadline = deadline_in(timeout_ms);
    struct hold *hold = hold_take(control, group, HOLD_PRODUCERS, purpose, timeout_ms, err);
    if (hold == NULL) {
        return NULL;
    }
    struct group_state *state = group_state_load(control, group, err);
    bool ok = state != NULL && check_open(state, err) &&
              find_common_lsn(control, state, timeout_ms, lsn, err) &&
              await_drained(control, &state, *lsn, &deadline, err);
    group_state_free(state);
    if (!ok) {
        hold_release(hold);
        return NULL;
    }
    return hold;
}
