#include "ops/modify/skip.h"

#include "base/deadline.h"
#include "base/lsn_text.h"
#include "coordinator/rules/applied.h"
#include "coordinator/rules/rounds.h"
#include "ops/common/target_progress.h"

/* Whether an applier that could be applying the queue runs: its own, or a leader. */
static bool is_served(struct control *control, const struct group_state *group,
                      const struct queue_state *queue, bool *running, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && !*running && i < group->queue_count; i++) {
        ok = !rounds_are_shared(group, queue, &group->queues[i]) ||
             control_is_locked(control, ROLE_APPLIER, group->queues[i].name, running, err);
    }
    return ok;
}

/* The target is read last, so it shows all that an applier found idle or dead had done. */
static bool look(struct control *control, const char *name, lsn_t lsn, int timeout_ms,
                 bool *applied, bool *in_flight, struct error *err)
{
    struct group_state *group = group_state_load(control, name, err);
    if (group == NULL) {
        return false;
    }
    const struct queue_state *queue = group_state_queue(group, name);
    struct progress progress = {0};
    bool running = false;
    bool ok = is_served(control, group, queue, &running, err) &&
              target_progress_read(control, group, queue, timeout_ms, &progress, err);
    *applied = applied_as_published(queue) >= lsn || applied_contains(queue, &progress, lsn);
    *in_flight = applied_in_flight(queue, &progress, running) >= lsn;
    progress_free(&progress);
    group_state_free(group);
    return ok;
}

bool skip_is_possible(struct control *control, const char *queue, lsn_t lsn, int timeout_ms,
                      bool *possible, struct error *err)
{
    struct deadline deadline = deadline_in(timeout_ms);
    bool applied = false;
    bool in_flight = false;
    while (look(control, queue, lsn, timeout_ms, &applied, &in_flight, err)) {
        if (applied || !in_flight) {
            *possible = !applied;
            return true;
        }
        if (!deadline_pause(&deadline)) {
            error_set(err, ERROR_TIMEOUT, "timed out while queue %s had LSN %s in flight", queue,
                      lsn_text(lsn).text);
            return error_hint(err,
                              "nothing was changed; to see what it waits for, run: lockstep "
                              "status %s",
                              queue);
        }
    }
    return false;
}
