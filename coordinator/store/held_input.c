#include "coordinator/store/held_input.h"

const struct source_state_slot *held_input_find(const struct source_state *state,
                                                const struct group_state *group)
{
    for (size_t i = 0; group->source == NULL && i < state->slot_count; i++) {
        const struct source_state_slot *row = &state->slots[i];
        if (!row->made && !row->stopped && row->last_error != NULL) {
            return row;
        }
    }
    return NULL;
}
