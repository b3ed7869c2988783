/* What an agent is asked to do, and what came of it. The agent has it to itself in between. */
#ifndef APPLIER_COMMON_JOB_H
#define APPLIER_COMMON_JOB_H

#include "applier/common/batch.h"
#include "applier/common/replay_notice.h"
#include "coordinator/rules/settings.h"
#include "coordinator/store/publish.h"
#include "targets/copies.h"
#include "targets/delivery.h"
#include "targets/ordering.h"
#include "targets/standbys.h"
#include "targets/target.h"

#include <stdatomic.h>

#define APPLIER_QUEUE_TIMEOUT_MS 5000

/* One of the queues that are applied together. */
struct agent_queue {
    const char *name;
    struct url store;  /* From which an agent streams what is too large for memory. */
    bool is_forwarded; /* Then it asks the queue's applier instead. */
    lsn_t start_lsn;   /* Where it joined its group. */
    lsn_t deleted_lsn; /* The target must be applied through it, if it is above that. */
};

/* Where a queue that is applied elsewhere gave up tables. */
struct agent_move {
    const char *queue;
    lsn_t lsn;
};

/* What an applier's agents share. Only `orderings` and the last three change while they apply. */
struct agent_context {
    const struct control *control; /* To open connections of their own from. */
    struct publisher publisher;
    struct agent_queue *queues;
    size_t queue_count;
    size_t own_queue;               /* The publisher's. */
    bool is_drain;                  /* A failover's, which has every queue that can still move. */
    const struct agent_move *moves; /* The session ends if they change. */
    size_t move_count;
    struct url target;
    struct table_set *tables;
    /* For target_options. The session ends if either of the first two changes. */
    bool mirrors_source;
    struct object_list ignored;
    struct column_list ignored_columns;
    struct ordering_basis *orderings;
    /* Set by each claim, which runs alone. */
    struct round_queue *claims; /* For each queue. */
    struct table_copies copies;
    uint64_t claim_count; /* What was known of the target's tables under an earlier one is void. */
    atomic_bool has_every_queue; /* Of the group, as it was when a barrier was let through. */
    struct replay_notice replaying;
    atomic_bool cancelled; /* Long work gives up. */
};

enum job_kind {
    JOB_CLAIM,    /* Fence earlier epochs at the target, and read its progress. */
    JOB_DESCRIBE, /* Find out how changes to a table can be ordered. */
    JOB_STANDBYS, /* Only what `reads_standbys` asks for. */
    JOB_APPLY,
    /* A round that overlaps earlier ones. If this succeeds, one of the next two follows it. */
    JOB_HEAD,
    JOB_TAIL,
    JOB_ROLLBACK,
};

struct job {
    enum job_kind kind;
    struct settings settings;
    struct batch batch;
    const struct table *table; /* To describe. */
    /* For each queue, what the target is known to have. A claim puts there what it reads. */
    struct progress *progress;
    bool reads_standbys; /* At its end, into `standbys`. Cleared if that is not done. */
    struct target_standbys standbys;

    bool ok;
    bool connected; /* If not, the target has seen nothing of the job. */
    /* The batch has to go a change at a time, and that is done only in source order: what looks
     * like a conflict might otherwise be one only because an earlier change is still to come. */
    bool needs_order;
    struct ordering ordering; /* From a description. */
    size_t committed;         /* How many items, from the first, are in the target. */
    int64_t attempt_us;       /* When the attempt that committed them began... */
    int64_t commit_us;        /* ...and ended. */
    int64_t head_us;          /* When its head was written. */
    struct error error;       /* Unless ok. ERROR_NONE leaves the rest simply to be tried again. */
    size_t culprit; /* The item to blame for an error that is neither transient nor a fence. */
    struct delivery_failure delivery; /* If the error is a receiver's answer. */
};

#endif
