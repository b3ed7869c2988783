/* What an applier is asked to do, and what it reports. */
#ifndef APPLIER_OPTIONS_H
#define APPLIER_OPTIONS_H

#include "coordinator/rules/gate.h"
#include "coordinator/store/group_state.h"

enum applier_mode {
    APPLIER_FOLLOW, /* Until a stop is requested (base/stop.h). It idles through a failover. */
    APPLIER_ONCE,   /* To the end of the queue, and as far as the gate allows. */
    /* Failover's: through any pause or stop. It needs no lock, and fences the appliers that have
     * one. */
    APPLIER_DRAIN,
};

struct applier_options {
    const char *queue;
    enum applier_mode mode;
    /* A drain applies these together, of which `queue` is one, up to an LSN at or below the stored
     * point. They are known to be sound that far, so it reads each frame once. */
    const char *const *drained;
    size_t drained_count;
    lsn_t drain_lsn;
    bool spare; /* Wait for the queue's lock rather than fail, also after losing it. */
    /* Once and drain: how long to bear a busy or absent target before failing with its error. */
    int retry_for_ms;
    /* Unless it is NULL, is shown the group each time that is read. It must not block. */
    void (*on_refresh)(void *context, const struct group_state *group_state);
    void *context;
};

struct applier_report {
    int64_t transactions; /* Of its queue, applied by this run. */
    int64_t rows;
    int64_t sibling_transactions; /* The other queues' parts that it committed with them. */
    lsn_t max_cmt_lsn;
    lsn_t applied_lsn;
    enum gate_cause held_by;
    char waiting_for[128]; /* As the gate says; empty for none. */
};

/* For the files of this folder: group_state_refresh, and then `on_refresh`. If the store has lost
 * commits and that cannot be recorded, it fails after it has replaced *group. */
bool applier_refresh_group(struct control *control, const struct applier_options *options,
                           struct group_state **group, struct error *err);

#endif
