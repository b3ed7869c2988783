#include "ops/common/quiesce.h"

#include "base/deadline.h"
#include "base/lsn_text.h"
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

struct ends {
    const struct queue_state *last; /* The queue that is furthest behind. */
    lsn_t lowest;
    lsn_t highest;
};

/* From the queues themselves: mcgsync lags behind them. */
static bool read_ends(struct control *control, const struct group_state *group, int timeout_ms,
                      struct ends *ends, struct error *err)
{
    *ends = (struct ends){0};
    for (size_t i = 0; i < group->queue_count; i++) {
        struct queue_info info;
        if (!stores_queue_info(control, group, &group->queues[i], timeout_ms, &info, err)) {
            return false;
        }
        if (i == 0 || info.complete_lsn < ends->lowest) {
            ends->last = &group->queues[i];
            ends->lowest = info.complete_lsn;
        }
        ends->highest = lsn_max(ends->highest, info.complete_lsn);
    }
    return true;
}

/* Waits a moment for the last queue, unless that is of no use. A supervisor restarts a capture. */
static bool await_last(struct control *control, const struct group_state *group,
                       const struct ends *ends, struct deadline *deadline, struct error *err)
{
    bool is_fed = false;
    if (!control_is_locked(control, ROLE_PRODUCER, ends->last->name, &is_fed, err) ||
        (!is_fed && group->source != NULL &&
         !control_is_locked(control, ROLE_SUPERVISOR, group->name, &is_fed, err))) {
        return false;
    }
    if (is_fed && deadline_pause(deadline)) {
        return true;
    }
    error_record(err, is_fed ? ERROR_TIMEOUT : ERROR_INCONSISTENT,
                 "the queues of group %s end at different LSNs: %s is complete through LSN %s, "
                 "short of LSN %s, and %s",
                 group->name, ends->last->name, lsn_text(ends->lowest).text,
                 lsn_text(ends->highest).text,
                 is_fed ? "its producer did not catch up in time" : "nothing is feeding it");
    return error_hint(err, "nothing was changed; feed that queue, then try again");
}

/* A producer may pass a heartbeat's LSN with a transaction, and the others then come to that one.
 */
static bool level_queues(struct control *control, struct hold *hold, const char *name,
                         int timeout_ms, lsn_t *lsn, struct error *err)
{
    struct deadline deadline = deadline_in(timeout_ms);
    struct group_state *group = group_state_load(control, name, err);
    struct ends ends = {0};
    lsn_t goal = LSN_NONE;
    bool ok = group != NULL;
    while (
        (ok = ok && check_open(group, err) && read_ends(control, group, timeout_ms, &ends, err)) &&
        ends.lowest < ends.highest) {
        ok = (goal == ends.highest || hold_feed_through(hold, ends.highest, err)) &&
             await_last(control, group, &ends, &deadline, err) &&
             group_state_refresh(control, &group, err);
        goal = ends.highest;
    }
    *lsn = ends.highest;
    group_state_free(group);
    return ok;
}

struct hold *quiesce_take(struct control *control, const char *group, const char *purpose,
                          int timeout_ms, lsn_t *lsn, struct error *err)
{
    struct hold *hold = hold_take(control, group, HOLD_PRODUCERS, purpose, timeout_ms, err);
    if (hold != NULL && !level_queues(control, hold, group, timeout_ms, lsn, err)) {
        hold_release(hold);
        return NULL;
    }
    return hold;
}
