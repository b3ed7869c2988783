#include "ops/status_source.h"

#include "base/mem.h"
#include "capture/origin.h"

enum {
    SOURCE_TIMEOUT_MS = 1000
};

struct reading {
    struct control *control;
    const struct group_view *view;
    struct arena *arena;
    struct source *source;
    struct source_status *status;
};

/* The source is opened for the first slot, and not asked again once it has failed. */
static bool ask_source(struct reading *reading, const char *name, struct source_slot *slot)
{
    if (reading->status->error != NULL) {
        return false;
    }
    struct error err;
    if (reading->source == NULL) {
        reading->source =
            origin_open_briefly(reading->control, reading->view, SOURCE_TIMEOUT_MS, &err);
    }
    if (reading->source != NULL && source_read_slot(reading->source, name, slot, &err)) {
        return true;
    }
    reading->status->error = arena_strdup(reading->arena, err.message);
    return false;
}

static void read_capture(struct reading *reading, const struct sourcing_slot *row,
                         struct capture_status *capture)
{
    struct arena *arena = reading->arena;
    *capture = (struct capture_status){
        .name = arena_strdup(arena, row->name),
        .stopped = row->stopped,
        .last_error = arena_strdup(arena, row->last_error),
        .last_hint = arena_strdup(arena, row->last_hint),
        .warning = arena_strdup(arena, row->warning),
        .has_slot = row->made,
        .held_bytes = row->made ? row->held_bytes : 0,
    };
    struct source_slot slot;
    if (!row->made || !ask_source(reading, row->name, &slot)) {
        return;
    }
    capture->measured = true;
    capture->has_slot = slot.exists;
    capture->held_bytes = slot.exists ? slot.held_bytes : 0;
    /* No capture need be running to have found it out. */
    if (!slot.exists && !row->stopped) {
        capture->stopped = true;
        capture->last_error = "the source has lost its slot";
        capture->last_hint = arena_format(
            arena, "copy everything again with: lockstep load %s --truncate", reading->view->name);
    }
}

static const char *slot_warning(const struct group_view *view, int64_t held_bytes,
                                struct arena *arena)
{
    int64_t limit_mb = view->settings.slot_warn_mb;
    if (held_bytes <= limit_mb * (int64_t)MEBIBYTE) {
        return NULL;
    }
    return arena_format(
        arena,
        "the source keeps %.1f MB of log for this group, over slot_warn_mb=%" PRId64
        ", and its disk can fill; get capture moving, or run: lockstep group drop %s",
        (double)held_bytes / (double)MEBIBYTE, limit_mb, view->name);
}

bool status_source_read(struct control *control, const struct group_view *view, struct arena *arena,
                        struct source_status *status, struct error *err)
{
    *status =
        (struct source_status){.exists = view->source != NULL,
                               .is_followed = view->source != NULL && view->phase == GROUP_OPEN};
    if (!status->exists) {
        return true;
    }
    struct sourcing state = {0};
    bool loading = false;
    if (!sourcing_read(control, view->name, &state, err) ||
        !control_is_locked(control, ROLE_LOADER, view->name, &loading, err)) {
        sourcing_free(&state);
        return false;
    }
    if (loading || view->load_due) {
        status->load = loading ? "running" : "due";
        status->load_error = arena_strdup(arena, state.load_error);
        status->load_hint = arena_strdup(arena, state.load_hint);
    }
    status->table_count = state.table_count;
    for (size_t i = 0; i < state.table_count; i++) {
        status->loaded_count += state.tables[i].loaded;
    }
    struct reading reading = {control, view, arena, NULL, status};
    status->captures = arena_alloc(arena, state.slot_count, sizeof *status->captures);
    for (size_t i = 0; i < state.slot_count; i++) {
        struct capture_status *capture = &status->captures[status->capture_count++];
        read_capture(&reading, &state.slots[i], capture);
        /* Slots hold the same log, so the furthest behind counts alone. */
        if (capture->held_bytes > status->held_bytes) {
            status->held_bytes = capture->held_bytes;
        }
    }
    status->warning = slot_warning(view, status->held_bytes, arena);
    source_free(reading.source);
    sourcing_free(&state);
    return true;
}
