/* Reads a group's state from the control store. */
#ifndef COORDINATOR_STORE_GROUP_STATE_H
#define COORDINATOR_STORE_GROUP_STATE_H

#include "base/arena.h"
#include "coordinator/rules/group_state.h"
#include "coordinator/store/control.h"

/* The group that `name` is, or that the queue `name` is in. An unknown name is ERROR_INPUT. Works
 * inside a transaction on `control` or outside one. */
struct group_state *group_state_load(struct control *control, const char *name, struct error *err);

/* The same, for what only a whole group can do: a queue's name is ERROR_INPUT too. */
struct group_state *group_state_load_group(struct control *control, const char *group,
                                           struct error *err);

/* Reads anew, cheaply unless the generation has moved. Success invalidates every pointer into the
 * group state; failure leaves it as it was. */
bool group_state_refresh(struct control *control, struct group_state **group, struct error *err);
void group_state_free(struct group_state *group);

/* An empty group state, for the caller to fill from *arena. It cannot be refreshed. */
struct group_state *group_state_new(struct arena **arena);

#endif
