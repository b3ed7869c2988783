/* Where `verify` cannot run, a load is the only repair. No I/O. */
#ifndef COORDINATOR_RULES_REPAIR_HINT_H
#define COORDINATOR_RULES_REPAIR_HINT_H

#include "coordinator/rules/group_state.h"

/* Follows the advice to repair a row. It is left out where `verify` cannot run. */
#define REPAIR_HINT_ASIDE " (with a live source, verify --repair does)"

/* Rewrites advice that was worded with no knowledge of the group's ends. `size` is its room. */
void repair_hint_fit(const struct group_state *group, char *text, size_t size);

#endif
