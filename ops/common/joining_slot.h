/* The source's part in adding a queue. */
#ifndef OPS_COMMON_JOINING_SLOT_H
#define OPS_COMMON_JOINING_SLOT_H

#include "coordinator/store/group_state.h"

/* While the producers are held: gives the group a slot if only its queues have any. Theirs move on,
 * and the new queue's capture needs one that has not. Otherwise it leaves the source alone. */
bool joining_slot_keep(struct control *control, const char *group, struct error *err);

#endif
