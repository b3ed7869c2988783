/* Decides where a group can fail over to, and whether the target is then the source as it was at
 * that LSN. No I/O. */
#ifndef COORDINATOR_RULES_VERDICT_H
#define COORDINATOR_RULES_VERDICT_H

#include "coordinator/rules/gate.h"
#include "message/table_copies.h"

/* What a queue's store and the target say of one queue. */
struct verdict_queue {
    lsn_t readable_lsn; /* How far the store can be read, whole; LSN_NONE if it is lost. */
    lsn_t deleted_lsn;  /* Read before `progress`, so that a running applier cannot pass it. */
    struct progress progress; /* Read before `readable_lsn`, for the same reason. */
    lsn_t dispatched_lsn;     /* What a running applier may still commit; else LSN_NONE. */
    const struct table_copy *latest_copy; /* Of the tables that it claims; NULL if none has one. */
    const char *lost_copy;   /* One of them whose copy the target has no record of; or NULL. */
    const char *difference;  /* How the target is unlike the source, in any queue; or NULL. */
    const char *input_error; /* What the input of `put` lacks, for any queue; or NULL. */
    struct gate_time_bound
        time_bound;           /* Above `cleared_lsn`, while `applyupto` is a time with no LSN. */
    bool left_out;            /* The operator has given it up: it does not limit the point. */
    bool has_refused_barrier; /* It has stopped at one, which the target still lacks. */
    lsn_t impassable_lsn;     /* A barrier that it keeps from being applied; or LSN_NONE. */
};

struct verdict {
    lsn_t lsn;
    bool consistent;
    bool awaits_load;  /* Among the causes: a load is due, or a copy lies above the point. */
    char reason[2048]; /* The first cause found; empty if consistent. */
    /* The queue that sets the point, borrowed from the group state; NULL if `applyupto` or a
     * barrier does, or if the point was already stored. */
    const char *limited_by;
};

/* `queues` matches the group's. A group that has failed over keeps its stored point. */
struct verdict verdict_decide(const struct group_state *group, const struct verdict_queue *queues);

/* Whether the target stands at `lsn` now, by `progress` and `latest_copy` alone. A queue that is
 * left out may be short of it. Divergence is not judged. */
struct verdict verdict_at(const struct group_state *group, const struct verdict_queue *queues,
                          lsn_t lsn);

/* Why a group is not consistent, or NULL. What a forced failover stored with its point, if one did,
 * stands whatever the verdict has since become. */
const char *verdict_reason(const struct verdict *verdict, const char *forced_reason);

/* Why the target would be no true copy once `queue` is removed, or NULL; the caller frees it.
 * `ends` has for each queue the LSN at which its tables are going to stand. */
char *verdict_on_removal(const struct group_state *group, const struct queue_state *queue,
                         const struct progress *progress, const lsn_t *ends);

/* How far the queue is applied once all that can be read has been. */
lsn_t verdict_complete_lsn(const struct queue_state *queue, const struct verdict_queue *facts);

/* Whether a queue has applied all that it can of what lies at or below `point`. */
bool verdict_is_drained(const struct queue_state *queue, const struct verdict_queue *facts,
                        lsn_t point);

#endif
