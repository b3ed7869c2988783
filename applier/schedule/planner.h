/* Splits a round into its head, which is written while earlier rounds are still open, and its tail,
 * which is written once they have committed. No I/O.
 *
 * Invariant: a change is in the head only if it shares no row and no unique value with an open
 * earlier round, or with the tail so far. So head and then tail have the effect of the source's
 * order, and an earlier round never waits for a lock on a row that a later one has written. */
#ifndef APPLIER_SCHEDULE_PLANNER_H
#define APPLIER_SCHEDULE_PLANNER_H

#include "targets/ordering.h"

struct planner;

struct planner *planner_new(void);
void planner_free(struct planner *planner);

/* Opens a round after those that are open. */
void planner_open(struct planner *planner, size_t change_count);

/* Takes the newest round's next change, and says whether it is in the tail. `table` numbers the
 * identity of `ordering`, densely from 0. */
bool planner_add(struct planner *planner, const struct change *change,
                 const struct ordering *ordering, size_t table);

/* Nothing is known of the newest round's next change. It and all that follows are in the tail. */
void planner_add_unknown(struct planner *planner);

/* The open round at `position`, counted from the oldest, has committed or rolled back. */
void planner_close(struct planner *planner, size_t position);

/* A head has met a conflict. A change does not say which unique values it frees, so that head may
 * have taken one too early. For some rounds, tables with several unique indexes count as keyless.
 */
void planner_note_conflict(struct planner *planner);

#endif
