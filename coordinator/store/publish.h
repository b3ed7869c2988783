/* What appliers and producers write to their rows of mcgsync. */
#ifndef COORDINATOR_STORE_PUBLISH_H
#define COORDINATOR_STORE_PUBLISH_H

#include "base/lsn.h"
#include "coordinator/store/control.h"

/* The right to write a queue's row, and its monitor rows. A later claim fences it. */
struct publisher {
    const char *group;
    const char *queue;
    int64_t epoch;
    /* Unless it is NULL, the epoch is this queue's, whose applier writes for `queue` as its leader.
     */
    const char *leader;
};

struct queue_position {
    lsn_t max_cmt_lsn;
    int64_t max_cmt_time_us;
    lsn_t applied_lsn;
    lsn_t keep_from_lsn; /* Always written together with `applied_lsn`, which it bounds. */
    /* The applier has let nothing above this through under any generation before `generation`. */
    lsn_t dispatched_lsn;
    int64_t generation;
    int64_t pending_time_us;
    bool is_follower; /* Leaves the applied and dispatched LSNs and the pending time to the leader.
                       */
};

/* What a leader has applied of another queue. */
struct queue_applied {
    const char *queue;
    lsn_t applied_lsn;
    int64_t pending_time_us;
    lsn_t keep_from_lsn;
};

struct round_position {
    const struct queue_applied *queues;
    size_t queue_count;
    lsn_t dispatched_lsn;
    /* Under which they share the leader's rounds. A queue that has taken up a later one may be
     * applying for itself by now, and is left alone. */
    int64_t generation;
};

/* Raises the row's epoch into `publisher`, durably, and clears an error that is not a stop. */
bool publish_claim(struct control *control, struct publisher *publisher, struct error *err);

/* Not flushed, since the row is a cache of the queue. Wakes the group if that can move a sibling's
 * limit. A lost claim is ERROR_FENCED, here and below. */
bool publish_position(struct control *control, const struct publisher *publisher,
                      const struct queue_position *position, struct error *err);

/* Not flushed either. */
bool publish_round(struct control *control, const struct publisher *leader,
                   const struct round_position *position, struct error *err);

/* Stops the queue at the transaction `lsn`, or at none in particular, until resume. Durable. */
bool publish_stop(struct control *control, const struct publisher *publisher, lsn_t lsn,
                  const struct error *cause, struct error *err);

/* Shows what the applier is struggling with, or with NULL that it is over. Leaves a stop alone. */
bool publish_trouble(struct control *control, const struct publisher *publisher,
                     const struct error *cause, struct error *err);

/* Shows the barrier that the applier has come to, or with LSN_NONE that it is past it, and wakes
 * the group, whose other queues may be waiting for either. `statement` may be NULL. Not flushed. */
bool publish_barrier(struct control *control, const struct publisher *publisher, lsn_t lsn,
                     const char *statement, struct error *err);

/* Like control_begin, for a write that only the holder of the claim may make. */
bool publish_begin(struct control *control, const struct publisher *publisher,
                   enum sql_access access, struct error *err);

/* The queue's producer has flushed, is between transactions, and has taken up `generation`. */
bool publish_producer(struct control *control, const char *group, const char *queue,
                      int64_t generation, struct error *err);

/* The queue's applier has taken up `generation` and is standing aside for a failover. It needs no
 * claim, which the failover has. */
bool publish_idle(struct control *control, const char *group, const char *queue, int64_t generation,
                  struct error *err);

#endif
