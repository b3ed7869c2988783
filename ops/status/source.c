#include "ops/status/source.h"

#include "base/mem.h"
#include "capture/source_setup.h"
#include "coordinator/rules/repair_hint.h"
#include "coordinator/store/held_input.h"

enum {
    SOURCE_TIMEOUT_MS = 1000
};

struct reading {
    struct control *control;
    const struct group_state *group_state;
    struct arena *arena;
    struct source *source;
    struct source_status *status;
    bool only_streams;
    struct source_slot fullest; /* Of those that the source has just told of. */
    const char *unread;         /* A slot that nothing reads; or NULL. */
};

/* The source is opened for the first slot, and not asked again once it has failed. */
static bool ask_source(struct reading *reading, const char *name, struct source_slot *slot)
{
    if (reading->status->error != NULL) {
        return false;
    }
    struct error err;
    if (reading->source == NULL) {
        reading->source = source_setup_open_briefly(reading->control, reading->group_state,
                                                    SOURCE_TIMEOUT_MS, &err);
    }
    if (reading->source != NULL && source_read_slot(reading->source, name, slot, &err)) {
        return true;
    }
    reading->status->error = arena_strdup(reading->arena, err.message);
    return false;
}

static void read_capture(struct reading *reading, const struct source_state_slot *row,
                         struct capture_status *capture)
{
    struct arena *arena = reading->arena;
    *capture = (struct capture_status){
        .name = arena_strdup(arena, row->name),
        .stopped = row->stopped,
        .last_error = arena_strdup(arena, row->last_error),
        .last_hint = arena_strdup(arena, row->last_hint),
        .warning = arena_strdup(arena, row->warning),
        .has_slot = row->made && !reading->only_streams,
        .held_bytes = row->made ? row->held_bytes : 0,
    };
    struct source_slot slot;
    if (!row->made || reading->only_streams || !ask_source(reading, row->name, &slot)) {
        return;
    }
    capture->measured = true;
    capture->has_slot = slot.exists;
    capture->held_bytes = slot.exists ? slot.held_bytes : 0;
    if (slot.exists && slot.held_bytes >= reading->fullest.held_bytes) {
        reading->fullest = slot;
    }
    if (slot.exists && !slot.active) {
        reading->unread = capture->name;
    }
    /* No capture need be running to have found it out. */
    if (!slot.exists && !row->stopped) {
        capture->stopped = true;
        capture->last_error = "the source has lost its slot";
        struct error gap = {0};
        error_record_hint(&gap, "mend the gap with: lockstep verify %s --repair",
                          reading->group_state->name);
        repair_hint_fit(reading->group_state, gap.hint, sizeof gap.hint);
        capture->last_hint = arena_strdup(arena, gap.hint);
    }
}

/* A failover leaves the slot at a source that may come back. */
static const char *slot_advice(const struct reading *reading)
{
    const char *group = reading->group_state->name;
    return reading->status->is_followed
               ? arena_format(reading->arena,
                              "capture must catch up; if it is not running: lockstep run %s", group)
               : arena_format(reading->arena,
                              "when you no longer need the stranded transactions in its queues, "
                              "drop the slot with: lockstep group drop %s",
                              group);
}

static bool is_unbounded(const struct source_slot *slot)
{
    return slot->limit_setting != NULL && slot->limit_bytes < 0;
}

static const char *size_warning(const struct reading *reading)
{
    const struct source_slot *slot = &reading->fullest;
    double held_mb = (double)reading->status->held_bytes / (double)MEBIBYTE;
    int64_t warn_mb = reading->group_state->settings.slot_warn_mb;
    if (slot->limit_setting != NULL && slot->limit_bytes >= 0 &&
        slot->held_bytes > slot->limit_bytes / 2) {
        return arena_format(reading->arena,
                            "the source keeps %.1f MB of log for this group, and past %s, %" PRId64
                            " MB, it invalidates the slot, which leaves a gap to mend; %s",
                            held_mb, slot->limit_setting, slot->limit_bytes / (int64_t)MEBIBYTE,
                            slot_advice(reading));
    }
    if (held_mb <= (double)warn_mb) {
        return NULL;
    }
    return arena_format(reading->arena,
                        "the source keeps %.1f MB of log for this group, over slot_warn_mb=%" PRId64
                        ", and its disk can fill%s; %s",
                        held_mb, warn_mb,
                        is_unbounded(slot)
                            ? arena_format(reading->arena, ", since %s is -1", slot->limit_setting)
                            : "",
                        slot_advice(reading));
}

/* Capture lets go of its slot between bulk reads, so only its lock shows that it is gone. */
static bool warn_if_unread(const struct reading *reading, struct error *err)
{
    const struct group_state *group = reading->group_state;
    bool fed = true;
    if (reading->unread == NULL || !is_unbounded(&reading->fullest)) {
        return true;
    }
    for (size_t i = 0; fed && i < group->queue_count; i++) {
        if (!control_is_locked(reading->control, ROLE_PRODUCER, group->queues[i].name, &fed, err)) {
            return false;
        }
    }
    if (!fed || group->queue_count == 0) {
        reading->status->unread_warning = arena_format(
            reading->arena,
            "nothing reads the slot of %s, and %s is -1, so the source's log will grow until its "
            "disk is full; %s",
            reading->unread, reading->fullest.limit_setting, slot_advice(reading));
    }
    return true;
}

static bool read_input(struct control *control, const struct group_state *group,
                       struct arena *arena, struct source_status *status, struct error *err)
{
    struct source_state state = {0};
    bool ok = source_state_read(control, group->name, &state, err);
    const struct source_state_slot *row = ok ? held_input_find(&state, group) : NULL;
    if (row != NULL) {
        status->input_error = arena_strdup(arena, row->last_error);
        status->input_hint = arena_strdup(arena, row->last_hint);
    }
    source_state_free(&state);
    return ok;
}

bool status_source_read(struct control *control, const struct group_state *group,
                        struct arena *arena, struct source_status *status, struct error *err)
{
    *status =
        (struct source_status){.exists = group->source != NULL,
                               .is_followed = group->source != NULL && group->phase == GROUP_OPEN};
    if (!status->exists) {
        return read_input(control, group, arena, status, err);
    }
    struct source_state state = {0};
    bool loading = false;
    if (!source_state_read(control, group->name, &state, err) ||
        !control_is_locked(control, ROLE_LOADER, group->name, &loading, err)) {
        source_state_free(&state);
        return false;
    }
    if (loading || group->load_due) {
        status->load = loading ? "running" : "due";
        status->load_error = arena_strdup(arena, state.load_error);
        status->load_hint = arena_strdup(arena, state.load_hint);
    }
    status->table_count = state.table_count;
    for (size_t i = 0; i < state.table_count; i++) {
        status->loaded_count += state.tables[i].loaded;
    }
    struct reading reading = {control, group, arena, .status = status,
                              .only_streams = source_state_only_streams(control, group)};
    status->captures = arena_alloc(arena, state.slot_count, sizeof *status->captures);
    for (size_t i = 0; i < state.slot_count; i++) {
        struct capture_status *capture = &status->captures[status->capture_count++];
        read_capture(&reading, &state.slots[i], capture);
        /* Slots hold the same log, so the furthest behind counts alone. */
        if (capture->held_bytes > status->held_bytes) {
            status->held_bytes = capture->held_bytes;
        }
    }
    status->warning = size_warning(&reading);
    bool ok = warn_if_unread(&reading, err);
    source_free(reading.source);
    source_state_free(&state);
    return ok;
}
