/* When a transaction with a schema change may be applied, and where its tables go. No I/O.
 *
 * One queue carries the whole transaction, at LSN B, and the others have a marker there. It is
 * applied when every queue has applied all that lies below B, and no queue passes its marker before
 * that. So the target is exactly at B - 1 or at B. Queues that share rounds do all this in one. */
#ifndef COORDINATOR_RULES_BARRIER_H
#define COORDINATOR_RULES_BARRIER_H

#include "coordinator/rules/applied.h"
#include "message/facts.h"

/* Whether the queue has yet to apply something below the barrier. */
bool barrier_is_ahead_of(const struct queue_state *queue, lsn_t lsn);

/* A queue that keeps the barrier from being applied, because it is short of it or halted; or NULL.
 * The queues that share `own`'s rounds are the caller's to judge. */
const struct queue_state *barrier_waits_for(const struct group_state *group,
                                            const struct queue_state *own, lsn_t lsn);

/* Whether some queue has published that it is past the barrier. */
bool barrier_is_applied(const struct group_state *group, lsn_t lsn);

/* The queue of `table`, one of `origins` (message/table_origins.h), once their transaction has
 * committed; NULL if it has none. A renamed table keeps its queue, unless a queue names the new
 * name and no other table has just given that up. A new one that nothing claims goes to the first.
 */
const struct queue_state *barrier_queue_of(const struct group_state *group,
                                           const struct facts_change *origins,
                                           const struct fact *table);

#endif
