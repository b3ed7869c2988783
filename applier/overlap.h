/* Runs rounds side by side, and has them commit in source order.
 *
 * The oldest open round is written whole. Each later one writes its head, and its agent then waits
 * with the transaction open. When every earlier round has committed it writes its tail and commits.
 * When one has failed it rolls back. */
#ifndef APPLIER_OVERLAP_H
#define APPLIER_OVERLAP_H

#include "applier/agent/pool.h"
#include "applier/schedule/analyser.h"

struct overlap;

/* Borrows both. */
struct overlap *overlap_new(struct pool *pool, struct analyser *analyser);
void overlap_free(struct overlap *overlap);

/* Whether one more round had better not start before another has ended. */
bool overlap_is_crowded(const struct overlap *overlap);

/* In place of pool_start, for a batch that `overlaps`. */
void overlap_start(struct overlap *overlap, struct job *job, int64_t now_us);

/* Such a job is back from the pool. One that was to roll back in any case loses its error. */
void overlap_finish(struct overlap *overlap, struct job *job);

/* Lets the waiting rounds go on whose fate is now known. */
void overlap_resume(struct overlap *overlap, int64_t now_us);

/* A table that rounds could overlap on if the analyser were told of it; or NULL. */
const struct table *overlap_unknown_table(struct overlap *overlap);

/* Asks for no description of the tables met so far, which may be gone from the target. */
void overlap_forget(struct overlap *overlap);

#endif
