/* Declares a group again whose control store was lost, from what its queues, its target and its
 * source still know. For the files behind config.h. */
#ifndef OPS_CONFIG_RECOVER_H
#define OPS_CONFIG_RECOVER_H

#include "coordinator/store/group_state.h"

enum recovery {
    RECOVERY_NONE, /* The group has no past: it is new. */
    RECOVERY_OPEN,
    RECOVERY_PARTIAL, /* Open, but diverged: it had a queue that is not declared. */
    RECOVERY_FAILED_OVER,
};

/* Inside the write that has declared `group`, whose URLs start at `folder`: adds the group's state.
 * Changes nothing outside the control store. What cannot go on without a gap is ERROR_INCONSISTENT.
 * `token` is the file's, or NULL. */
bool recover_group(struct control *control, const struct group_state *group, const char *folder,
                   const char *token, enum recovery *recovery, struct error *err);

#endif
