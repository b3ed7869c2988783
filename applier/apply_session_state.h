/* The parts of a session, shared by the file that assembles them and those that drive them. */
#ifndef APPLIER_APPLY_SESSION_STATE_H
#define APPLIER_APPLY_SESSION_STATE_H

#include "applier/dispatcher.h"
#include "applier/options.h"
#include "applier/read/batch_reader.h"
#include "applier/reporter.h"
#include "coordinator/time_limits.h"

struct apply_session {
    struct control *control;
    const struct applier_options *options;
    struct group_state **group_state;
    const struct queue_state *row; /* Ours, in the group state. */
    char *group;
    char *target; /* As stored when the session began. */

    struct arena arena;
    struct agent_context context;
    struct queue *queue;
    struct latency *latency;
    struct scheduler *scheduler;
    struct read_ahead *read_ahead;
    struct batch_reader *reader;
    struct dispatcher *dispatcher;
    struct reporter *reporter;
    struct time_limits *time_limits;

    struct queue_position position;
    struct gate_limit gate;
    lsn_t last_read_lsn; /* Of a transaction, not of a heartbeat. */
    bool read_to_end;
    bool had_claim;
    bool was_rerouting;
    bool cut_off; /* From a store with leases: whoever changes the group does not wait for us. */
    bool time_limits_failed; /* And that has been logged. */
    bool drop_failed;
    int64_t drop_due_us;

    /* The stops of this session, until resume; ERROR_NONE if there is none. */
    struct error damage;  /* Of the queue: nothing past it is published. */
    struct error refusal; /* By the target: nothing is applied. */
    bool damage_stored;
};

static inline bool apply_session_is_finite(const struct apply_session *session)
{
    return session->options->mode != APPLIER_FOLLOW;
}

static inline bool apply_session_is_loading(const struct apply_session *session)
{
    return session->row->loading && session->options->mode != APPLIER_DRAIN;
}

/* Drives the parts until the session is over. */
bool apply_session_loop(struct apply_session *session, struct error *err);

#endif
