#include "ops/common/source_cleanup.h"

#include "base/log.h"
#include "base/text.h"
#include "capture/source_setup.h"

bool remove_queue_slot(struct control *control, const struct group_state *group, const char *queue,
                       bool force, struct error *err)
{
    struct source_state state = {0};
    bool ok = source_state_read(control, group->name, &state, err);
    bool is_split = false;
    for (size_t i = 0; ok && i < state.slot_count; i++) {
        is_split = is_split || !text_equal(state.slots[i].name, group->name);
    }
    source_state_free(&state);
    if (!is_split || group->source == NULL || source_state_only_streams(control, group)) {
        return ok;
    }
    struct source *source = source_setup_open(control, group, err);
    ok = source != NULL && source_setup_release_slot(control, source, group->name, queue, err);
    source_free(source);
    if (!ok && force) {
        log_warning("a slot of queue %s may stay until the next capture starts: %s", queue,
                    err->message);
    }
    return ok || force || error_hint(err, "to remove %s regardless, add --force", queue);
}

/* Where the URL cannot be followed, or is gone, the steps for every kind of source are given. */
void remove_source_log_steps(const struct control *control, const struct group_state *group)
{
    const struct source_options options = {.group = group->name, .token = group->source_token};
    if (source_traits_by_identity(group->source_identity).only_streams) {
        return;
    }
    struct error unknown;
    struct url url = {0};
    bool known = group->source != NULL && control_resolve(control, group->source, &url, &unknown);
    source_log_removal_steps(known ? &url : NULL, &options);
    url_free(&url);
}

bool remove_from_source(struct control *control, const struct group_state *group, bool force,
                        struct error *err)
{
    bool was_set_up = group->source_identity != NULL || group->loaded_once;
    if (group->source == NULL) {
        if (group->source_identity != NULL) {
            remove_source_log_steps(control, group);
        }
        return true;
    }
    if (source_state_only_streams(control, group)) {
        return true;
    }
    struct source *source = source_setup_open(control, group, err);
    if (source == NULL && !was_set_up) {
        /* So that a group with a mistyped URL can simply be dropped. */
        log_warning("%s; the group was never set up there, so nothing is left unless the setup was "
                    "interrupted",
                    err->message);
        remove_source_log_steps(control, group);
        return true;
    }
    /* A promoted or restored copy has things of ours too, so it is cleaned all the same. */
    struct error other = {0};
    bool is_other = source != NULL && !source_setup_check_identity(source, group, &other) &&
                    other.kind == ERROR_INCONSISTENT;
    bool ok = source != NULL && source_remove(source, err);
    source_free(source);
    if (!ok && !force) {
        return error_hint(
            err, "try again when the source allows it; if it is gone for good, add --force");
    }
    if (!ok || is_other) {
        log_warning("continuing anyway: %s", ok ? other.message : err->message);
        remove_source_log_steps(control, group);
    }
    return true;
}
