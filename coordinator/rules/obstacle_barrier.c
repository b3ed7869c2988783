/* The obstacles of a queue that has come to a schema change, or to a table's move. */
#include "coordinator/rules/obstacle.h"

#include "base/lsn_text.h"
#include "coordinator/rules/barrier.h"
#include "coordinator/rules/rounds.h"

/* As the queue's applier, or its leader, has published it; LSN_NONE if it is at none. */
static lsn_t reached_barrier(const struct group_state *group, const struct queue_state *queue)
{
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *other = &group->queues[i];
        if (rounds_are_shared(group, queue, other) &&
            other->barrier_lsn == applied_as_published(queue) + 1) {
            return other->barrier_lsn;
        }
    }
    return LSN_NONE;
}

static bool find_replay(const struct group_state *group, const struct obstacle_facts *facts,
                        lsn_t lsn, struct obstacle *obstacle)
{
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        if (queue->barrier_lsn == lsn && queue->barrier_statement != NULL &&
            facts[i].applier_running) {
            return obstacle_set(obstacle, OBSTACLE_REPLAYING, group->name,
                                "the target is running the schema change at LSN %s: %s",
                                lsn_text(lsn).text, queue->barrier_statement);
        }
    }
    return false;
}

/* The hint is that queue's if somebody has to act there. */
static bool blame_queue(const struct group_state *group, const struct obstacle_facts *facts,
                        const struct queue_state *other, const char *what, lsn_t lsn,
                        struct obstacle *obstacle)
{
    bool running = facts[other - group->queues].applier_running;
    if (other->stopped || other->paused || other->loading) {
        obstacle_find_halt(group, other, true, LSN_NONE, obstacle);
        obstacle->cause = OBSTACLE_HALTED_SIBLING;
    } else if (running && other->last_error != NULL) {
        obstacle_set(obstacle, OBSTACLE_BARRIER, group->name, "it is retrying: %s",
                     other->last_error);
    } else {
        obstacle_set(obstacle, OBSTACLE_BARRIER, group->name, "%s",
                     running ? "it is still applying" : "it has no applier");
    }
    error_record_context(&obstacle->why, "%s at LSN %s waits for queue %s", what,
                         lsn_text(lsn).text, other->name);
    obstacle->waiting_for = other->name;
    obstacle->is_stalled = other->stopped || !running;
    return true;
}

bool obstacle_find_barrier(const struct group_state *group, const struct obstacle_facts *facts,
                           const struct queue_state *queue, struct obstacle *obstacle)
{
    lsn_t lsn = reached_barrier(group, queue);
    if (lsn == LSN_NONE || barrier_is_applied(group, lsn)) {
        return false;
    }
    if (find_replay(group, facts, lsn, obstacle)) {
        return true;
    }
    const struct queue_state *other = barrier_waits_for(group, queue, lsn);
    if (other == NULL && !rounds_are_shared(group, queue, &group->queues[0])) {
        other = &group->queues[0];
    }
    return other != NULL && blame_queue(group, facts, other, "the schema change", lsn, obstacle);
}

bool obstacle_find_move(const struct group_state *group, const struct obstacle_facts *facts,
                        struct gate_limit limit, struct obstacle *obstacle)
{
    return limit.cause == GATE_MOVE &&
           blame_queue(group, facts, group_state_queue(group, limit.waiting_for),
                       "the change of tables", limit.lsn, obstacle);
}
