/* Hands slots over between a group's one capture and those of its queues.
 *
 * Invariant: each queue's own slot, or failing that the group's, stands at or below what the queue
 * holds. A slot is recorded after it is made, and recorded as not made before it is dropped. */
#include "capture/source_setup_step.h"

#include "base/crash.h"
#include "base/log.h"
#include "base/text.h"

static bool is_made(const struct source_state *state, const char *name)
{
    const struct source_state_slot *row = source_state_slot(state, name);
    return row && row->made;
}

static bool is_needed(const struct group_state *group, const struct source_state_slot *row)
{
    return row->made && (text_equal(row->name, group->name) || group_state_queue(group, row->name));
}

static bool read_live(struct source *source, const char *group, const char *name,
                      struct source_slot *slot, struct error *err)
{
    if (!source_read_slot(source, name, slot, err)) {
        return false;
    }
    if (slot->exists) {
        return true;
    }
    error_record(
        err, ERROR_INCONSISTENT,
        "the source has lost the slot of %s, so the changes that were not yet captured are lost",
        name);
    return error_hint(err, "mend the gap with: lockstep verify %s --repair", group);
}

bool source_setup_step_check_slots(const struct source_setup_step *step, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < step->state.slot_count; i++) {
        const struct source_state_slot *row = &step->state.slots[i];
        struct source_slot slot;
        ok = !is_needed(step->group_state, row) ||
             read_live(step->source, step->group, row->name, &slot, err);
    }
    return ok;
}

bool source_setup_check_slots(struct control *control, struct source *source, const char *group,
                              struct error *err)
{
    struct source_setup_step step;
    bool ok = source_setup_step_begin(&step, site_client_of(control), source, group, err) &&
              source_setup_step_check_slots(&step, err);
    return source_setup_step_end(&step, ok, err);
}

static bool record(struct source_setup_step *step, const char *name, bool made, lsn_t floor_lsn,
                   struct error *err)
{
    const struct note note = {NOTE_SLOT, .name = name, .is_made = made, .lsn = floor_lsn};
    return source_setup_step_note(step, note, err);
}

static bool forget(struct source_setup_step *step, const char *name, struct error *err)
{
    return source_setup_step_note(step, (struct note){NOTE_SLOT_GONE, .name = name}, err);
}

void source_setup_sweep_slots(struct source_setup_step *step, const char *kept)
{
    for (size_t i = 0; i < step->state.slot_count; i++) {
        const struct source_state_slot *row = &step->state.slots[i];
        struct error err = {0};
        if (!is_needed(step->group_state, row) && !text_equal(row->name, kept) &&
            !(CRASH_POINT("capture.slot_retired") &&
              source_drop_slot(step->source, row->name, &err) &&
              CRASH_POINT("capture.slot_dropped") && forget(step, row->name, &err))) {
            log_warning("group %s: the unused slot of %s could not be dropped yet: %s",
                        step->group_state->name, row->name, err.message);
        }
    }
}

/* The group's slot if there is one, else that of the queue which is furthest behind. */
static const struct source_state_slot *find_parent(struct source_setup_step *step,
                                                   struct error *err)
{
    const char *group = step->group_state->name;
    bool group_has_one = is_made(&step->state, group);
    const struct source_state_slot *parent = NULL;
    lsn_t lowest = LSN_MAX;
    for (size_t i = 0; i < step->state.slot_count; i++) {
        const struct source_state_slot *row = &step->state.slots[i];
        struct source_slot slot;
        if (!row->made || (group_has_one && !text_equal(row->name, group))) {
            continue;
        }
        if (!read_live(step->source, group, row->name, &slot, err)) {
            return NULL;
        }
        if (slot.confirmed_lsn < lowest) {
            lowest = slot.confirmed_lsn;
            parent = row;
        }
    }
    if (!parent && !step->group_state->source_identity) {
        error_record(err, ERROR_UNAVAILABLE, "it is being set up again");
    } else if (!parent) {
        error_record(err, ERROR_INCONSISTENT, "it has no slot at the source");
        error_record_hint(err, "mend the gap with: lockstep verify %s --repair", group);
    }
    return parent;
}

/* The row comes first, so that a slot which a crash leaves behind is found by the next sweep. */
static bool copy_slot(struct source_setup_step *step, const char *name, struct error *err)
{
    const struct source_state_slot *parent = find_parent(step, err);
    struct source_slot slot;
    return parent && record(step, name, false, LSN_NONE, err) &&
           CRASH_POINT("capture.slot_planned") &&
           source_create_slot(step->source, name, parent->name, &slot, err) &&
           CRASH_POINT("capture.slot_copied") && record(step, name, true, parent->floor_lsn, err) &&
           CRASH_POINT("capture.slot_recorded") && source_setup_step_refresh(step, err);
}

/* Gives up the queues' slots for the group's, or the group's once every queue has its own. */
static bool retire_others(struct source_setup_step *step, const char *name, struct error *err)
{
    const struct group_state *group = step->group_state;
    bool for_group = text_equal(name, group->name);
    size_t own = 0;
    for (size_t i = 0; i < group->queue_count; i++) {
        const char *queue = group->queues[i].name;
        if (!is_made(&step->state, queue)) {
            continue;
        }
        own++;
        if (for_group && !record(step, queue, false, LSN_NONE, err)) {
            return false;
        }
    }
    return for_group || own < group->queue_count || !is_made(&step->state, group->name) ||
           record(step, group->name, false, LSN_NONE, err);
}

bool source_setup_claim_slot(struct site_client site, struct source *source, const char *group,
                             const char *name, lsn_t *floor_lsn, struct error *err)
{
    struct source_setup_step step;
    struct source_slot slot;
    bool ok =
        source_setup_step_begin(&step, site, source, group, err) &&
        (is_made(&step.state, name) ? read_live(source, step.group_state->name, name, &slot, err)
                                    : copy_slot(&step, name, err)) &&
        retire_others(&step, name, err) && source_setup_step_refresh(&step, err);
    if (ok) {
        const struct source_state_slot *row = source_state_slot(&step.state, name);
        *floor_lsn = row ? row->floor_lsn : LSN_NONE;
        source_setup_sweep_slots(&step, name);
    }
    return source_setup_step_end(&step, ok, err);
}

bool source_setup_add_group_slot(struct control *control, struct source *source, const char *group,
                                 struct error *err)
{
    struct source_setup_step step;
    bool ok = source_setup_step_begin(&step, site_client_of(control), source, group, err) &&
              (is_made(&step.state, group) || copy_slot(&step, group, err));
    return source_setup_step_end(&step, ok, err);
}

/* Leaves the other queues with just the slots that they need. */
static bool release(struct source_setup_step *step, const char *queue, struct error *err)
{
    const struct group_state *group = step->group_state;
    size_t own = 0;
    for (size_t i = 0; i < group->queue_count; i++) {
        own += !text_equal(group->queues[i].name, queue) &&
               is_made(&step->state, group->queues[i].name);
    }
    bool group_has_one = is_made(&step->state, group->name);
    if (group_has_one && own > 0 && own == group->queue_count - 1) {
        return record(step, group->name, false, LSN_NONE, err) &&
               source_drop_slot(step->source, group->name, err) && forget(step, group->name, err);
    }
    if (group_has_one || own > 0 || !is_made(&step->state, queue)) {
        return true;
    }
    struct source_slot slot;
    return source_read_slot(step->source, queue, &slot, err) &&
           (!slot.exists || copy_slot(step, group->name, err));
}

bool source_setup_release_slot(struct control *control, struct source *source, const char *group,
                               const char *queue, struct error *err)
{
    struct source_setup_step step;
    bool ok = source_setup_step_begin(&step, site_client_of(control), source, group, err) &&
              release(&step, queue, err) && record(&step, queue, false, LSN_NONE, err) &&
              source_drop_slot(source, queue, err) && forget(&step, queue, err);
    return source_setup_step_end(&step, ok, err);
}
