/* What the dispatcher's two files share. */
#ifndef APPLIER_DISPATCHER_STATE_H
#define APPLIER_DISPATCHER_STATE_H

#include "applier/dispatcher.h"
#include "applier/overlap.h"

struct dispatcher {
    const struct agent_context *context;
    struct scheduler *scheduler;
    struct latency *const *latencies;

    struct pool *pool;
    struct analyser *analyser;
    struct overlap *overlap;
    bool describing;
    bool cancelled;

    struct dispatch_state state;
    lsn_t doubtful_lsn;  /* The highest of any batch whose commit went unanswered. */
    bool claim_is_stale; /* The claim that is being made was given up meanwhile. */
    bool was_fenced;     /* Since a batch last committed. */
    unsigned failures;   /* Since a batch last committed. */
    int64_t trouble_since_us;
    int64_t retry_us; /* For a claim or a description. */
    int64_t asked_us; /* Before which a receiver wants nothing. */
};

/* After jobs have started or ended. */
void dispatcher_update_state(struct dispatcher *dispatcher);

/* Of every queue, by a job's copy of the progress, or with NULL by the scheduler's. */
lsn_t dispatcher_lowest_applied(const struct dispatcher *dispatcher, const struct progress *copy);

#endif
