/* What an agent is asked to do, and what came of it. The agent has it to itself in between. */
#ifndef APPLIER_COMMON_JOB_H
#define APPLIER_COMMON_JOB_H

#include "applier/common/batch.h"
#include "coordinator/rules/settings.h"
#include "coordinator/store/publish.h"
#include "targets/copies.h"
#include "targets/ordering.h"

#include <stdatomic.h>

/* What an applier's agents share. Only `cancelled` and `orderings` change while they apply. */
struct agent_context {
    const struct control *control; /* To open connections of their own from. */
    struct publisher publisher;
    struct url target;
    struct url store;
    struct table_set *tables;
    /* For target_options. The session ends if either of the first two changes. */
    bool mirrors_source;
    struct object_list ignored;
    struct ordering_basis *orderings;
    struct table_copies copies; /* Read by each claim, which runs alone. */
    atomic_bool cancelled;      /* Long work gives up. */
};

enum job_kind {
    JOB_CLAIM,    /* Fence earlier epochs at the target, and read its progress. */
    JOB_DESCRIBE, /* Find out how changes to a table can be ordered. */
    JOB_APPLY,
};

struct job {
    enum job_kind kind;
    struct settings settings;
    struct batch batch;
    const struct table *table; /* To describe. */
    int64_t epoch;             /* At the target. A claim sets it. */
    lsn_t watermark;           /* The target is known to have reached it. */

    bool ok;
    bool connected; /* If not, the target has seen nothing of the job. */
    /* The batch has to go a change at a time, and that is done only in source order: what looks
     * like a conflict might otherwise be one only because an earlier change is still to come. */
    bool needs_order;
    struct ordering ordering; /* From a description. */
    struct progress progress; /* From a claim. */
    size_t committed;         /* How many items, from the first, are in the target. */
    int64_t attempt_us;       /* When the attempt that committed them began... */
    int64_t commit_us;        /* ...and ended. */
    /* Unless ok. If it is neither transient nor a fence, the item after those committed is to
     * blame. ERROR_NONE leaves the rest simply to be tried again. */
    struct error error;
};

#endif
