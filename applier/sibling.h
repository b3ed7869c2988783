/* How a leader reads another applier's queue: from its store, or forwarded by that applier. */
#ifndef APPLIER_SIBLING_H
#define APPLIER_SIBLING_H

#include "coordinator/stores.h"

enum sibling_access {
    SIBLING_READABLE,    /* sibling_open may succeed. */
    SIBLING_UNPUBLISHED, /* That cannot be told until its applier has first published. */
    SIBLING_UNREADABLE,  /* `err` says why. */
};

/* It asks nothing of the queue's applier. */
enum sibling_access sibling_find_access(struct control *control, const struct group_state *group,
                                        const struct queue_state *row, struct error *err);

/* For the leader alone. Borrows `control` and `name`, which is the row's. */
struct queue *sibling_open(struct control *control, const struct group_state *group,
                           const char *name, struct queue_info *info, bool *is_forwarded,
                           struct error *err);

#endif
