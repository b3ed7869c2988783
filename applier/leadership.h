/* The right to apply a group's rounds. Any applier of those rounds may take it when it is free. It
 * only keeps appliers from fencing each other for ever: the target's epochs make a takeover safe.
 */
#ifndef APPLIER_LEADERSHIP_H
#define APPLIER_LEADERSHIP_H

#include "coordinator/store/group_state.h"

/* Start from {0}. */
struct leadership {
    struct control_lock *lock;
    int64_t due_us;
    /* Why this applier cannot lead while nobody else does; ERROR_NONE otherwise. */
    struct error obstacle;
};

/* Whether the applier of `own` leads now. It does not wait, and asks only a few times a second. */
bool leadership_try(struct leadership *leadership, struct control *control,
                    const struct group_state *group, const struct queue_state *own);

void leadership_give_up(struct leadership *leadership);

#endif
