/* The obstacles of a queue that is free to apply: its feed, its siblings and the gate. */
#include "coordinator/rules/obstacle.h"

#include "base/lsn_text.h"
#include "coordinator/rules/rounds.h"

static void explain_silence(const struct queue_state *queue, const struct obstacle_facts *own,
                            struct error *why)
{
    const char *text = own->producer_running
                           ? "its producer is connected but has sent nothing newer"
                           : "it has no producer: its feed has ended or is disconnected";
    const char *detail = "";
    if (own->fault != NULL) {
        text = "its store cannot be read: ";
        detail = own->fault;
    } else if (!own->applier_running) {
        text = own->producer_running ? "it has no applier" : "it has no applier and no producer";
    } else if (own->received_lsn > queue->max_cmt_lsn && queue->last_error != NULL) {
        text = "its applier reports: ";
        detail = queue->last_error;
    } else if (own->received_lsn > queue->max_cmt_lsn) {
        text = "its applier has not yet read all that was received";
    }
    error_record(why, ERROR_TIMEOUT, "%s%s", text, detail);
}

const struct queue_state *obstacle_blocker(const struct group_state *group,
                                           const struct obstacle_facts *facts, struct error *why)
{
    const struct queue_state *blocker = gate_most_behind(group);
    for (size_t i = 0; blocker != NULL && i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        if (queue->settings.sync && queue->max_cmt_lsn == blocker->max_cmt_lsn &&
            facts[i].received_lsn < facts[blocker - group->queues].received_lsn) {
            blocker = queue;
        }
    }
    if (blocker != NULL) {
        explain_silence(blocker, &facts[blocker - group->queues], why);
    }
    return blocker;
}

static bool blame_publisher(const struct group_state *group, const struct obstacle_facts *facts,
                            struct gate_limit limit, lsn_t lsn, struct obstacle *obstacle)
{
    bool is_sibling = limit.cause == GATE_SIBLING;
    struct error why;
    const struct queue_state *other = is_sibling ? obstacle_blocker(group, facts, &why)
                                                 : group_state_queue(group, limit.waiting_for);
    const struct obstacle_facts *its = &facts[other - group->queues];
    explain_silence(other, its, &why);
    obstacle_set(obstacle, is_sibling ? OBSTACLE_SIBLING : OBSTACLE_CLEARING, group->name,
                 "it waits for queue %s%s; %s", other->name,
                 is_sibling ? "" : ", which may have a transaction later than applyupto",
                 why.message);
    obstacle->waiting_for = other->name;
    obstacle->is_stalled =
        !its->applier_running || (!its->producer_running && its->received_lsn < lsn);
    return true;
}

static bool blame_round(const struct group_state *group, const struct obstacle_facts *facts,
                        struct gate_limit limit, struct obstacle *obstacle)
{
    const struct queue_state *other = group_state_queue(group, limit.waiting_for);
    bool running = facts[other - group->queues].applier_running;
    struct obstacle halt;
    const char *why = other->last_error != NULL ? "it is retrying" : "it is still applying";
    if (obstacle_find_halt(group, other, running, LSN_NONE, &halt)) {
        why = halt.why.message;
    }
    obstacle_set(obstacle, OBSTACLE_STEP, group->name,
                 "it waits for queue %s to finish the round that ends at LSN %s; %s", other->name,
                 lsn_text(limit.lsn).text, why);
    obstacle->waiting_for = other->name;
    obstacle->is_stalled = other->stopped || !running;
    return true;
}

/* The hint is the sibling's, since that is where somebody has to act. */
static bool blame_halted(const struct group_state *group, struct gate_limit limit,
                         struct obstacle *obstacle)
{
    const struct queue_state *other = group_state_queue(group, limit.waiting_for);
    obstacle_find_halt(group, other, true, LSN_NONE, obstacle);
    error_record_context(&obstacle->why, "it commits together with queue %s", other->name);
    obstacle->cause = OBSTACLE_HALTED_SIBLING;
    obstacle->waiting_for = other->name;
    obstacle->is_stalled = other->stopped;
    return true;
}

const struct queue_state *obstacle_retrying(const struct group_state *group,
                                            const struct queue_state *queue)
{
    for (size_t i = 0; queue->last_error == NULL && i < group->queue_count; i++) {
        const struct queue_state *other = &group->queues[i];
        if (other->last_error != NULL && !other->stopped &&
            rounds_are_shared(group, queue, other)) {
            return other;
        }
    }
    return queue->last_error != NULL ? queue : NULL;
}

bool obstacle_find_gate(const struct group_state *group, const struct obstacle_facts *facts,
                        const struct queue_state *queue, lsn_t lsn, struct obstacle *obstacle)
{
    struct gate_limit limit = gate_limit_for(group, queue);
    if (lsn <= limit.lsn) {
        return obstacle_retrying(group, queue) == NULL &&
               obstacle_find_barrier(group, facts, queue, obstacle);
    }
    if (limit.cause == GATE_HALTED_SIBLING) {
        return blame_halted(group, limit, obstacle);
    }
    if (obstacle_find_move(group, facts, limit, obstacle)) {
        return true;
    }
    if (limit.waiting_for != NULL) {
        return limit.cause == GATE_STEP ? blame_round(group, facts, limit, obstacle)
                                        : blame_publisher(group, facts, limit, lsn, obstacle);
    }
    switch (limit.cause) {
    case GATE_STEP:
        return obstacle_set(obstacle, OBSTACLE_STEP, group->name,
                            "the next round of step mode is about to begin");
    case GATE_CLEARING:
        return obstacle_set(obstacle, OBSTACLE_CLEARING, group->name,
                            "its next transactions are being checked against applyupto");
    case GATE_HOLD:
        return obstacle_set(obstacle, OBSTACLE_HOLD, group->name,
                            "a command holds the group for %s",
                            group->hold_purpose != NULL ? group->hold_purpose : "a moment");
    case GATE_APPLYUPTO:
        return obstacle_find_halt(group, queue, true, lsn, obstacle);
    default:
        return false;
    }
}

struct obstacle obstacle_find(const struct group_state *group, const struct obstacle_facts *facts,
                              const struct queue_state *queue, lsn_t lsn)
{
    const struct obstacle_facts *own = &facts[queue - group->queues];
    bool is_short = own->received_lsn < lsn;
    bool is_fed = own->producer_running || (own->supervised && group->source != NULL);
    lsn_t applied = applied_as_published(queue);
    const struct queue_state *retrying = obstacle_retrying(group, queue);
    struct obstacle found;
    if (obstacle_find_halt(group, queue, own->applier_running, lsn, &found)) {
        if (found.cause == OBSTACLE_NO_APPLIER && own->supervised) {
            obstacle_set(&found, OBSTACLE_RESTARTING, group->name, "%s", found.why.message);
        }
    } else if (is_short && !is_fed) {
        obstacle_set(&found, OBSTACLE_NO_PRODUCER, group->name,
                     "it has received only through LSN %s, and nothing is feeding it",
                     lsn_text(own->received_lsn).text);
    } else if (retrying != NULL) {
        obstacle_set(&found, OBSTACLE_RETRYING, group->name, "it is retrying: %s",
                     retrying->last_error);
    } else if (is_short && applied >= own->received_lsn) {
        obstacle_set(&found, OBSTACLE_NOT_RECEIVED, group->name,
                     "it has received only through LSN %s", lsn_text(own->received_lsn).text);
    } else if (applied >= lsn || !obstacle_find_gate(group, facts, queue, applied + 1, &found)) {
        obstacle_set(&found, OBSTACLE_APPLYING, group->name, "it is still applying");
    }
    return found;
}
