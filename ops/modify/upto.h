/* Checks a new `applyupto` against what a frozen group has already applied. */
#ifndef OPS_MODIFY_UPTO_H
#define OPS_MODIFY_UPTO_H

#include "coordinator/hold.h"
#include "coordinator/store/group_update.h"

/* A point below what is applied, copied or in flight is ERROR_INPUT, and the lowest possible is
 * named. For a time, also fills in what the queues can tell of its LSN so far. Store the result
 * before the hold ends. */
bool upto_plan(struct control *control, struct hold *hold, const struct group_state *group,
               struct applyupto *upto, struct error *err);

#endif
