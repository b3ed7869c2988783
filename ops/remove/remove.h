/* Removing queues and groups: what they have at the source, their stores, their progress in the
 * target and their control rows. The replicated tables are left as they are.
 *
 * Both are ERROR_HELD while an applier, a producer, run, load or failover uses what is to go.
 * `force` does not change that; it carries on past a source, store or target that cannot be
 * reached. */
#ifndef OPS_REMOVE_REMOVE_H
#define OPS_REMOVE_REMOVE_H

#include "coordinator/store/control.h"

/* Without `force`, unapplied transactions are ERROR_INCONSISTENT. If the queue's tables are left at
 * another LSN than the rest, the group is marked diverged, with a warning. */
bool remove_queue(struct control *control, const char *queue, bool force, struct error *err);

bool remove_group(struct control *control, const char *group, bool force, struct error *err);

#endif
