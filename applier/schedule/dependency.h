/* Works out which earlier transactions each one must wait for. No I/O.
 *
 * Invariant: of two transactions that share a key, or share a table that either touches whole, or
 * of which either goes alone, the later waits for the earlier, directly or through others. It may
 * also wait for more than it need. */
#ifndef APPLIER_SCHEDULE_DEPENDENCY_H
#define APPLIER_SCHEDULE_DEPENDENCY_H

#include "applier/schedule/analyser.h"
#include "applier/schedule/window.h"

struct dependencies;

struct dependencies *dependencies_new(void);
void dependencies_free(struct dependencies *dependencies);

/* Fills in the waits of the window's first unplaced entry. */
void dependencies_place(struct dependencies *dependencies, struct window *window,
                        const struct write_set *writes);

/* Whatever is placed from now on waits for all that has been placed. */
void dependencies_fence(struct dependencies *dependencies, const struct window *window);

/* Strikes from waiting entries, from `first` on, the waits that a commit at `now_us` has ended. */
void dependencies_release(struct window *window, uint64_t first, uint64_t end, int64_t now_us);

#endif
