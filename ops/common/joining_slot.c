#include "ops/common/joining_slot.h"

#include "capture/source_setup.h"

static bool has_only_queue_slots(const struct source_state *state, const char *group)
{
    const struct source_state_slot *own = source_state_slot(state, group);
    bool has_any = false;
    for (size_t i = 0; i < state->slot_count; i++) {
        has_any |= state->slots[i].made;
    }
    return has_any && (own == NULL || !own->made);
}

static bool make_slot(struct control *control, const char *name, struct error *err)
{
    struct group_state *group = group_state_load(control, name, err);
    bool ok = group != NULL;
    if (ok && group->source != NULL) {
        struct source *source = source_setup_open(control, group, err);
        ok = source != NULL && source_setup_add_group_slot(control, source, name, err);
        source_free(source);
    }
    group_state_free(group);
    if (!ok) {
        error_record_context(err, "each queue has its own slot, so the new one needs the source");
        error_record_hint(err, "run this where the source can be reached, or first go back to one "
                               "capture for the whole group");
    }
    return ok;
}

bool joining_slot_keep(struct control *control, const char *group, struct error *err)
{
    struct source_state state = {0};
    bool ok = source_state_read(control, group, &state, err) &&
              (!has_only_queue_slots(&state, group) || make_slot(control, group, err));
    source_state_free(&state);
    return ok;
}
