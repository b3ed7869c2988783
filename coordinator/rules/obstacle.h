/* Why a queue is not getting to an LSN: the cause, in words, and what to do about it. Commands
 * choose only their exit code. No I/O. */
#ifndef COORDINATOR_RULES_OBSTACLE_H
#define COORDINATOR_RULES_OBSTACLE_H

#include "base/error.h"
#include "coordinator/rules/verdict.h"

enum obstacle_cause {
    /* Somebody has to act. */
    OBSTACLE_FAILED_OVER,
    OBSTACLE_FAILOVER_UNFINISHED,
    OBSTACLE_DIVERGED,
    OBSTACLE_STOPPED,
    OBSTACLE_PAUSED,
    OBSTACLE_LOADING,
    OBSTACLE_HALTED_SIBLING, /* As GATE_HALTED_SIBLING. */
    OBSTACLE_APPLYUPTO,
    OBSTACLE_NO_APPLIER,
    OBSTACLE_NO_PRODUCER,
    /* Waiting may help. */
    OBSTACLE_RESTARTING, /* It has no applier, but `run` will start one. */
    OBSTACLE_RETRYING,
    OBSTACLE_HOLD,
    OBSTACLE_SIBLING,
    OBSTACLE_STEP,
    OBSTACLE_CLEARING,  /* As GATE_CLEARING. */
    OBSTACLE_BARRIER,   /* Another queue has yet to come to a schema change or a move. */
    OBSTACLE_REPLAYING, /* That is being applied. */
    OBSTACLE_NOT_RECEIVED,
    OBSTACLE_APPLYING,
};

struct obstacle {
    enum obstacle_cause cause;
    /* The text, in which "it" is the queue, and the hint. The kind is ERROR_INCONSISTENT if
     * somebody has to act, else ERROR_TIMEOUT. */
    struct error why;
    const char *waiting_for; /* The queue to blame, borrowed from the group state; or NULL. */
    bool is_stalled;         /* That queue will not move unless somebody acts. */
};

/* What locks and stores say of one queue. Functions take an array that matches the group's. */
struct obstacle_facts {
    bool applier_running;
    bool producer_running;
    bool supervised;    /* A `run` starts again whatever has ended. */
    lsn_t received_lsn; /* By its store; what it has published, if that was not read. */
    const char *fault;  /* Why its store cannot be read; or NULL. */
};

/* The first reason that a queue which is short of `lsn` has not got there. */
struct obstacle obstacle_find(const struct group_state *group, const struct obstacle_facts *facts,
                              const struct queue_state *queue, lsn_t lsn);

/* Each of the rest is false if it finds no obstacle. */

/* What keeps the queue from `lsn` whatever its feed and its siblings do. With LSN_NONE, only what
 * keeps it from applying at all. */
bool obstacle_find_halt(const struct group_state *group, const struct queue_state *queue,
                        bool applier_running, lsn_t lsn, struct obstacle *obstacle);

/* Why the gate or a barrier holds back the transaction at `lsn` of a queue that is not halted. */
bool obstacle_find_gate(const struct group_state *group, const struct obstacle_facts *facts,
                        const struct queue_state *queue, lsn_t lsn, struct obstacle *obstacle);

/* Why a queue that has come to a barrier is not past it. */
bool obstacle_find_barrier(const struct group_state *group, const struct obstacle_facts *facts,
                           const struct queue_state *queue, struct obstacle *obstacle);

/* Why a limit that is a table's move does not rise. */
bool obstacle_find_move(const struct group_state *group, const struct obstacle_facts *facts,
                        struct gate_limit limit, struct obstacle *obstacle);

/* What leaves a group at no one LSN whatever it applies. */
bool obstacle_find_for_snapshot(const struct group_state *group, struct obstacle *obstacle);

/* What would keep a group from catching up with its source. "It" is the group. */
bool obstacle_find_for_switchover(const struct group_state *state, struct obstacle *obstacle);

/* The queue whose applier reports trouble with this one's rounds: itself or their leader; or NULL.
 */
const struct queue_state *obstacle_retrying(const struct group_state *group,
                                            const struct queue_state *queue);

/* What would fail a failover's own applier on its way to `point`. That one heeds no pause or hold.
 * `retrying` is from obstacle_retrying, or NULL if that queue's applier does not run. */
bool obstacle_find_for_failover(const struct queue_state *queue, const struct verdict_queue *facts,
                                const struct queue_state *retrying, int64_t now_us, lsn_t point,
                                struct obstacle *obstacle);

/* The queue that holds the safe LSN down, with why it publishes no more in `why`. Of several at
 * that LSN it is the one that has received least; NULL if none is synchronized. */
const struct queue_state *obstacle_blocker(const struct group_state *group,
                                           const struct obstacle_facts *facts, struct error *why);

/* For the files of this rule. `name` is what the command in the cause's hint takes. Always true. */
bool obstacle_set(struct obstacle *obstacle, enum obstacle_cause cause, const char *name,
                  const char *format, ...) PRINTF_LIKE(4);

#endif
