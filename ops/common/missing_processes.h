/* Runs the captures and appliers that a group lacks, while a command waits for it to catch up. */
#ifndef OPS_COMMON_MISSING_PROCESSES_H
#define OPS_COMMON_MISSING_PROCESSES_H

#include "coordinator/store/group_state.h"
#include "ops/common/child.h"

/* Start from {0}, and stop it even after a failure. */
struct missing_processes {
    struct child **children;
    size_t count;
};

/* Starts nothing yet. */
bool missing_processes_find(struct missing_processes *missing, struct control *control,
                            const struct group_state *group, struct error *err);

/* Starts those that are not running. Call it now and then. */
void missing_processes_run(const struct missing_processes *missing, const struct control *control);

void missing_processes_stop(struct missing_processes *missing);

#endif
