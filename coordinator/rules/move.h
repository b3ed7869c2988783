/* How a table moves between queues. No I/O.
 *
 * Routes change at an LSN M at which every queue ends. The table's changes up to M are on its old
 * queue, and the later ones on its new queue. So no queue passes M until the old one has applied
 * through M. Queues that share rounds need not wait, since a round keeps the source's order. */
#ifndef COORDINATOR_RULES_MOVE_H
#define COORDINATOR_RULES_MOVE_H

#include "coordinator/rules/applied.h"

/* Whether some table of the queue with this index may belong to another, or to none, afterwards. */
bool move_may_take_from(const struct routes *before, const struct routes *after, size_t queue);

/* The lowest LSN above `applied` at which the queue gave up tables; LSN_MAX if there is none. */
lsn_t move_next(const struct queue_state *queue, lsn_t applied);

/* Whether the queue may have changes left for tables that it has given up. */
bool move_is_pending(const struct queue_state *queue);

/* The queue whose pending move keeps `own` lowest, with that move's LSN; or NULL. */
const struct queue_state *move_waits_for(const struct group_state *group,
                                         const struct queue_state *own, lsn_t *lsn);

#endif
