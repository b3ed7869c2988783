/* What a queue has applied, and what it may be applying. What lies at or below the LSN at which it
 * joined its group counts as applied. No I/O.
 *
 * `progress` is the target's. Read it after finding out whether the applier is `running`, so that
 * it shows all that an applier found dead had done. */
#ifndef COORDINATOR_RULES_APPLIED_H
#define COORDINATOR_RULES_APPLIED_H

#include "coordinator/rules/group_state.h"
#include "message/progress.h"

/* Every transaction of the queue at or below this LSN is in the target. */
lsn_t applied_through(const struct queue_state *queue, const struct progress *progress);

/* The same by mcgsync, which is written after the target's commit: it can be late, but not early.
 */
lsn_t applied_as_published(const struct queue_state *queue);

bool applied_contains(const struct queue_state *queue, const struct progress *progress, lsn_t lsn);

/* Whether the queue has deleted messages that the target lacks. They are deleted only after the
 * target has them, so it has been replaced or restored from a backup. */
bool applied_is_lost(const struct queue_state *queue, const struct progress *progress,
                     lsn_t deleted_lsn);

/* The highest LSN that its applier has let through, while anything up to there is still to commit;
 * else LSN_NONE. A stopped queue commits nothing until it is resumed. */
lsn_t applied_in_flight(const struct queue_state *queue, const struct progress *progress,
                        bool running);

/* No row from above this LSN is in the target, or can appear there while the group is frozen. It
 * allows for a commit that went unanswered, even in a stopped queue. Heartbeats do not raise it. */
lsn_t applied_highest_change(const struct queue_state *queue, const struct progress *progress,
                             bool running);

/* The same with heartbeats: the lowest limit that the queue has not passed in any way. */
lsn_t applied_highest_passed(const struct queue_state *queue, const struct progress *progress,
                             bool running);

#endif
