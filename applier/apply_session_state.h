/* The parts of a session, shared by the file that assembles them and those that drive them.
 *
 * A session receives its own queue: it reads ahead, publishes and prunes. What it applies depends
 * on its role. The same parts apply one queue or several. */
#ifndef APPLIER_APPLY_SESSION_STATE_H
#define APPLIER_APPLY_SESSION_STATE_H

#include "applier/dispatcher.h"
#include "applier/leadership.h"
#include "applier/options.h"
#include "applier/read/merger.h"
#include "applier/reporter.h"
#include "base/mem.h"
#include "coordinator/time_limits.h"

enum session_role {
    SESSION_ALONE,    /* It applies its own queue. */
    SESSION_LEADER,   /* It applies every queue of the group's rounds. */
    SESSION_FOLLOWER, /* It applies nothing. */
    SESSION_DRAIN,    /* It claims, applies and prunes the queues that a failover names. */
};

struct session_queue {
    const char *name;
    const struct queue_state *row; /* In the group state; NULL once the queue is gone. */
    bool is_claimed;               /* This session publishes and prunes it. */
    struct publisher publisher;
    struct queue *store;
    int64_t file_identity; /* If it is not claimed, what its row said when it was opened. */
    bool is_file;
    struct read_ahead *read_ahead;
    struct reporter *reporter;

    struct queue_position position;
    struct queue_position shown; /* What mcgsync has of it, if the queue is not claimed. */
    lsn_t last_read_lsn; /* Of a transaction; if another process checked it, of a heartbeat too. */
    lsn_t prunable_lsn;  /* The target durably has everything up to here. */
    int64_t dropped_sequence;
    bool drop_failed;
    int64_t drop_due_us;

    /* The stops of this session, until resume; ERROR_NONE if there is none. */
    struct error damage;  /* Of the queue: nothing past it is published. */
    struct error refusal; /* By the target: nothing is applied. */
    bool damage_stored;
};

struct apply_session {
    struct control *control;
    const struct applier_options *options;
    struct leadership *leadership;
    struct group_state **group_state;
    enum session_role role;
    const char *group;
    const char *target; /* As stored when the session began. */
    struct arena arena;

    /* By name. The arrays of the parts below match it. */
    struct session_queue *queues;
    size_t queue_count;
    struct session_queue *own;
    const struct queue_state **rows;
    struct latency **latencies;
    struct time_limits *time_limits;

    /* A follower has none of these. */
    struct agent_context context;
    struct scheduler *scheduler;
    struct merger merger;
    struct dispatcher *dispatcher;

    struct gate_limit gate;
    const char *barrier_awaits; /* The queue, in the group state, that keeps it at a barrier. */
    int64_t barrier_since_us;   /* When the barrier that is being applied was let through; or 0. */
    int64_t generation; /* The latest under which its role and queues were found to stand. */
    bool read_to_end;
    bool had_claim;
    bool was_rerouting;
    bool cut_off; /* From a store with leases: whoever changes the group does not wait for us. */
    bool time_limits_failed; /* And that has been logged. */
    bool is_promoted;        /* A follower has become the leader, and must start again. */
    int64_t moved_us;        /* When a follower last saw its queue's applied LSN change. */
    int64_t report_due_us;   /* Before this, a leader's progress alone is not worth a write. */

    /* The transactions that were read since the gate was last asked, ascending. */
    lsn_t *ungated;
    size_t ungated_count;
    size_t ungated_capacity;
    int64_t frames_swept; /* In the same time. */
};

/* One pass of the session's loop. */
struct session_pass {
    int64_t wake_us; /* When the next is due if no descriptor speaks first. */
    bool more;       /* At once. */
    bool caught_up;  /* All that the gate allows is applied. */
};

static inline bool apply_session_is_finite(const struct apply_session *session)
{
    return session->options->mode != APPLIER_FOLLOW;
}

/* Whether it has taken up a generation that mcgsync does not show yet. */
static inline bool apply_session_acknowledges(const struct apply_session *session)
{
    return session->own->position.generation != session->own->row->applier_generation;
}

static inline size_t apply_session_memory_limit(const struct session_queue *queue)
{
    return (size_t)queue->row->settings.memory_limit_mb * MEBIBYTE;
}

/* Whether a session in this role has the queue, by the group state as it is now. */
bool apply_session_includes(const struct apply_session *session, const struct queue_state *row);

/* Drives the parts until the session is over. */
bool apply_session_loop(struct apply_session *session, struct error *err);

/* The steps of a pass. */

/* apply_session_receive.c */
bool apply_session_read_ahead(struct apply_session *session, struct session_pass *pass,
                              struct error *err);
bool apply_session_prune(struct apply_session *session, struct session_pass *pass,
                         struct error *err);

/* apply_session_report.c */
void apply_session_report(struct apply_session *session);
/* The same, but may put a leader's progress off until a later pass. */
void apply_session_report_soon(struct apply_session *session, struct session_pass *pass);
void apply_session_account_gate(struct apply_session *session, lsn_t limit);
int64_t apply_session_monitor(struct apply_session *session, bool final);

/* apply_session_barrier.c */
void apply_session_heed_barrier(struct apply_session *session, struct schedule_rules *rules);
void apply_session_report_barrier(struct apply_session *session);

/* apply_session_moves.c */
void apply_session_take_moves(struct apply_session *session);
bool apply_session_moves_stand(const struct apply_session *session);

/* apply_session_dispatch.c */
bool apply_session_dispatch(struct apply_session *session, struct session_pass *pass,
                            struct error *err);
bool apply_session_follow(struct apply_session *session, struct session_pass *pass,
                          struct error *err);

#endif
