/* Acknowledged changes. A process takes its role's lock before it reads the generation, and a
 * change commits before its author looks at the locks. So each process either is waited for, or
 * starts with the change already made. */
#include "coordinator/store/generation.h"

#include "base/deadline.h"
#include "base/stop.h"
#include "coordinator/store/group_state.h"

bool generation_raise(struct control *control, const char *group, int64_t *generation,
                      struct error *err)
{
    if (!sql_query_int(control_sql(control),
                       "UPDATE mcgparms SET generation = generation + 1 WHERE mcgname = $1"
                       " RETURNING generation",
                       SQL_ARGS(sql_text(group)), generation, err)) {
        return false;
    }
    return *generation > 0 || error_set(err, ERROR_INPUT, "no group is named \"%s\"", group);
}

/* A queue whose process runs and has not taken up `generation`; else NULL. */
static bool find_late(struct control *control, const struct group_state *group,
                      enum control_role role, int64_t generation, const struct queue_state **late,
                      struct error *err)
{
    *late = NULL;
    for (size_t i = 0; i < group->queue_count && !*late; i++) {
        const struct queue_state *queue = &group->queues[i];
        int64_t taken =
            role == ROLE_APPLIER ? queue->applier_generation : queue->producer_generation;
        bool running = false;
        if (taken < generation && !control_is_locked(control, role, queue->name, &running, err)) {
            return false;
        }
        *late = running ? queue : NULL;
    }
    return true;
}

static bool time_out(const struct queue_state *queue, enum control_role role, int timeout_ms,
                     struct error *err)
{
    error_record(err, ERROR_TIMEOUT, "the %s of queue %s did not acknowledge within %g s",
                 role == ROLE_APPLIER ? "applier" : "producer", queue->name, timeout_ms / 1000.0);
    return error_hint(err, "it may be frozen%s; look at it with: lockstep status %s",
                      role == ROLE_APPLIER ? "" : ", or inside a long transaction", queue->name);
}

bool generation_await(struct control *control, const char *group, enum control_role role,
                      int64_t generation, int timeout_ms, struct error *err)
{
    struct deadline deadline = deadline_in(timeout_ms);
    struct group_state *state = group_state_load(control, group, err);
    const struct queue_state *late = NULL;
    bool ok = state && find_late(control, state, role, generation, &late, err);
    /* Neither an acknowledgement nor a death wakes anyone, so this polls. */
    while (ok && late) {
        if (deadline_has_passed(&deadline)) {
            ok = time_out(late, role, timeout_ms, err);
        } else if (!deadline_pause(&deadline) && stop_requested()) {
            ok = error_set(err, ERROR_FAILED, "interrupted while waiting for queue %s", late->name);
        } else {
            ok = group_state_refresh(control, &state, err) &&
                 find_late(control, state, role, generation, &late, err);
        }
    }
    group_state_free(state);
    return ok;
}
