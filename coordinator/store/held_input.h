/* `put` notes what its input lacks where a capture notes its errors. */
#ifndef COORDINATOR_STORE_HELD_INPUT_H
#define COORDINATOR_STORE_HELD_INPUT_H

#include "coordinator/store/source_state.h"

/* That row, or NULL. A group with a source has none. */
const struct source_state_slot *held_input_find(const struct source_state *state,
                                                const struct group_state *group);

#endif
