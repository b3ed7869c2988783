/* One modify command, as the files behind modify.h share it. */
#ifndef OPS_MODIFY_JOB_H
#define OPS_MODIFY_JOB_H

#include "base/buf.h"
#include "ops/modify/modification.h"

struct skip {
    const char *queue;
    lsn_t lsn;
};

struct job {
    struct control *control;
    const char *name;
    const char *group;
    const struct group_state *group_state; /* From before the change. */
    int timeout_ms;
    struct modification change;
    struct applyupto upto;
    char *target; /* As stored. */
    char *source;
    bool had_source;
    lsn_t routing_lsn; /* At which the queues end, if their tables change. */
    bool claims_new_tables;
    struct skip *skips;
    size_t skip_count;
    size_t skip_capacity;
};

/* Finds what is wrong with the change before the group is held up for it. */
bool job_rehearse(const struct job *job, struct error *err);

/* Stores the whole change in one write. */
bool job_commit(const struct job *job, struct error *err);

/* One line, with no secret. */
void job_summarize(const struct job *job, struct buf *line);

#endif
