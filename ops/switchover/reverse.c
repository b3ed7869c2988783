/* The group for the way back: the same definition, mirrored, and imported like a file. */
#include "ops/switchover/state.h"

#include "base/mem.h"
#include "base/text.h"
#include "capture/column_check.h"
#include "capture/schema_facts.h"
#include "coordinator/store/generation.h"
#include "coordinator/store/group_state.h"
#include "coordinator/store/phase.h"
#include "coordinator/store/registry.h"
#include "coordinator/stores.h"
#include "ops/common/large_objects.h"
#include "ops/common/location_check.h"
#include "ops/config/config.h"
#include "ops/create/create.h"
#include "ops/remove/remove.h"
#include "targets/check.h"

#include <stdlib.h>
#include <string.h>

/* A queue that returns to its former group has its former name. Otherwise the group's prefix is
 * replaced, so names do not grow. */
static const char *mirror_name(const struct switchover *run, const char *queue, struct arena *arena,
                               struct error *err)
{
    char *former = NULL;
    if (!switchover_state_former_queue(run->control, queue, run->state.reverse, &former, err)) {
        return NULL;
    }
    const char *name = arena_strdup(arena, former);
    free(former);
    const char *prefix = arena_format(arena, "%s_", run->options->group);
    size_t skipped = text_starts_with(queue, prefix) ? strlen(prefix) : 0;
    return name != NULL ? name : arena_format(arena, "%s_%s", run->state.reverse, queue + skipped);
}

/* Beside the store of `queue`, and named after it. NULL for the control store's default, or if that
 * store is not named in the open. */
static const char *mirror_store(const struct switchover *run, const struct config_queue *queue,
                                const char *name, struct arena *arena)
{
    const char *store = queue->store;
    const char *end = store + (strstr(store, "://") != NULL ? strcspn(store, "?") : strlen(store));
    const char *last = memrchr(store, '/', (size_t)(end - store));
    if (url_is_file(control_url(run->control)) || last == NULL || text_starts_with(store, "env:") ||
        text_starts_with(store, "file:")) {
        return NULL;
    }
    last++;
    const char *old = memmem(last, (size_t)(end - last), queue->name, strlen(queue->name));
    return old != NULL ? arena_format(arena, "%.*s%s%s", (int)(old - store), store, name,
                                      old + strlen(queue->name))
                       : arena_format(arena, "%.*s%s.%s", (int)(last - store), store, name, last);
}

/* Leaves `config` with the reverse group alone. */
static bool mirror(struct switchover *run, struct config *config, struct error *err)
{
    if (!config_read(run->control, config, err)) {
        return false;
    }
    struct config_group group = *config_group(config, run->options->group);
    const char *source = group.target;
    group.name = run->state.reverse;
    group.target = group.source;
    group.source = source;
    group.source_token = NULL;
    config->groups[0] = group;
    config->group_count = 1;
    for (size_t i = 0; i < group.queue_count; i++) {
        const char *name = mirror_name(run, group.queues[i].name, &config->arena, err);
        if (name == NULL || !registry_check_name(name, err)) {
            return false;
        }
        group.queues[i].store = mirror_store(run, &group.queues[i], name, &config->arena);
        group.queues[i].name = name;
    }
    return true;
}

static bool import(struct switchover *run, const struct config *config, bool dry_run,
                   struct error *err)
{
    const struct config_import_options options = {control_url(run->control)->location, dry_run,
                                                  .is_reverse = true,
                                                  .timeout_ms = run->options->timeout_ms};
    size_t count = 0;
    return config_import(config, &options, &count, err);
}

enum owner {
    OWNER_NONE,
    OWNER_US,
    OWNER_OTHER, /* Someone may have taken the name between a kill and its repeat. */
};

static bool find_owner(struct switchover *run, enum owner *owner, struct error *err)
{
    struct group_state *group = group_state_load(run->control, run->state.reverse, err);
    *owner = OWNER_NONE;
    if (group == NULL) {
        return err->kind == ERROR_INPUT;
    }
    bool mirrors = text_equal(group->name, run->state.reverse) &&
                   text_equal(group->source, run->group_state->target) &&
                   text_equal(group->target, run->group_state->source);
    *owner = mirrors && run->state.stage == SWITCHOVER_STATE_BEGUN ? OWNER_US : OWNER_OTHER;
    group_state_free(group);
    return true;
}

static bool check_name(struct switchover *run, struct error *err)
{
    enum owner owner = OWNER_NONE;
    if (!find_owner(run, &owner, err)) {
        return false;
    }
    if (owner != OWNER_OTHER) {
        return true;
    }
    error_record(err, ERROR_INPUT, "that name is taken");
    return error_hint(err,
                      "choose another; or if it is a group that has been switched over, "
                      "run: lockstep group drop %s",
                      run->state.reverse);
}

/* A store left by an earlier group of the name would be taken for this one's past. */
static bool check_unused(struct switchover *run, const struct config_group *group,
                         struct error *err)
{
    bool ok = check_name(run, err);
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        const struct config_queue *queue = &group->queues[i];
        char *store = queue->store != NULL
                          ? mem_strdup(queue->store)
                          : create_default_store(control_url(run->control), queue->name, err);
        struct url url = {0};
        ok = store != NULL && control_resolve(run->control, store, &url, err);
        if (ok && !location_is_absent(&url)) {
            error_record(err, ERROR_INPUT, "the store of queue %s already exists: %s",
                         group->queues[i].name, url.display);
            ok = error_hint(err, "choose another name, or move that file away");
        }
        url_free(&url);
        free(store);
    }
    return ok;
}

static bool first_failure(const struct checklist *list, struct error *err)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct checklist_item *item = &list->items[i];
        if (item->result == CHECKLIST_FAILED) {
            error_record(err, ERROR_INCONSISTENT, "%s: %s", item->subject, item->problem);
            return error_hint(err, "%s", item->fix != NULL ? item->fix : "fix that first");
        }
    }
    return true;
}

static bool check_databases(struct switchover *run, struct error *err)
{
    const struct group_state *group = run->group_state;
    int timeout_ms = (int)group->settings.lock_timeout_ms;
    const struct source_options reading = {run->state.reverse, "", .timeout_ms = timeout_ms};
    const struct target_options writing = {run->state.reverse, true, .lock_timeout_ms = timeout_ms};
    struct url from = {0};
    struct url to = {0};
    struct definitions tables = {0};
    struct checklist list = {.subject = "the new source"};
    struct source *source = NULL;
    if (control_resolve(run->control, group->target, &from, err) &&
        control_resolve(run->control, group->source, &to, err)) {
        source = source_open(&from, &reading, err);
    }
    bool ok = source != NULL && reverse_check_columns(group, source, &from, err) &&
              (source_setup_list_claimed(source, group, true, &tables, err) ||
               error_wrap(err, "%s", list.subject));
    if (ok) {
        const struct target_demands demands = {
            &from, &tables, .due = arena_alloc(&tables.arena, tables.count + 1, sizeof(bool))};
        source_check(source, &tables, false, &list);
        list.subject = "the new target";
        target_check(&to, &writing, &demands, &list);
        ok = first_failure(&list, err);
    }
    source_free(source);
    checklist_free(&list);
    arena_free(&tables.arena);
    url_free(&to);
    url_free(&from);
    return ok;
}

bool reverse_check(struct switchover *run, struct error *err)
{
    struct config config = {0};
    bool ok = run->state.reverse == NULL ||
              (mirror(run, &config, err) && check_unused(run, config.groups, err) &&
               import(run, &config, true, err) && check_databases(run, err));
    arena_free(&config.arena);
    return ok || error_wrap(err, "reverse group %s", run->state.reverse);
}

bool reverse_install_early(struct switchover *run, struct error *err)
{
    const struct target_options options = {run->state.reverse,
                                           .lock_timeout_ms = run->options->timeout_ms};
    struct url url = {0};
    bool ok = control_resolve(run->control, run->group_state->source, &url, err);
    if (ok && run->state.reverse != NULL && run->group_state->settings.ddl != DDL_OFF &&
        url_is_file(&url)) {
        struct target *target = target_open(&url, &options, err);
        ok = target != NULL;
        target_free(target);
    }
    url_free(&url);
    return ok;
}

static bool set_paused(struct switchover *run, bool paused, struct error *err)
{
    const char *group = run->state.reverse;
    return control_begin(run->control, group, SQL_WRITE, err) &&
           generation_announce(run->control, group,
                               group_update_paused(run->control, group, paused, err), NULL, err);
}

static bool note_former_names(struct switchover *run, struct arena *arena, struct error *err)
{
    const struct group_state *group = run->group_state;
    if (!control_begin(run->control, run->state.reverse, SQL_WRITE, err)) {
        return false;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        const char *former = group->queues[i].name;
        const char *name = mirror_name(run, former, arena, err);
        ok = name != NULL &&
             switchover_state_note_former(run->control, name, former, group->name, err);
    }
    return control_finish(run->control, ok, false, err);
}

/* Progress that an earlier group of the name left at the old source counts other LSNs. Opening the
 * target for writing also makes our tables there, while a failure can still be undone. The ignored
 * columns are noted as they are now, or a later gap would cast doubt on them. */
static bool attach(struct switchover *run, struct error *err)
{
    const char *group = run->state.reverse;
    struct source *source = NULL;
    struct target *target = NULL;
    struct schema_facts known = {0};
    struct group_state *state = group_state_load_group(run->control, group, err);
    if (state != NULL) {
        target = stores_open_target(run->control, state, false, run->options->timeout_ms, err);
    }
    if (target != NULL && target_forget(target, NULL, err) &&
        phase_trust(run->control, group, err)) {
        source = source_setup_open(run->control, state, err);
    }
    bool ok = source != NULL &&
              source_setup_set_up(site_client_of(run->control), source, group, err) &&
              column_check_versions(site_client_of(run->control), state, source, false, err) &&
              large_objects_trust(run->control, group, source, err) &&
              schema_facts_update(&known, site_client_of(run->control), source, group,
                                  run->options->timeout_ms, err);
    schema_facts_forget(&known);
    source_free(source);
    target_free(target);
    group_state_free(state);
    return ok;
}

bool reverse_set_up(struct switchover *run, struct error *err)
{
    struct config config = {0};
    bool ok = run->state.reverse == NULL ||
              (check_name(run, err) && mirror(run, &config, err) &&
               import(run, &config, false, err) && set_paused(run, true, err) &&
               note_former_names(run, &config.arena, err) && attach(run, err));
    arena_free(&config.arena);
    return ok || error_wrap(err, "reverse group %s", run->state.reverse);
}

bool reverse_resume(struct switchover *run, struct error *err)
{
    return run->state.reverse == NULL || set_paused(run, false, err);
}

bool reverse_undo(struct switchover *run, struct error *err)
{
    enum owner owner = OWNER_NONE;
    return run->state.reverse == NULL ||
           (find_owner(run, &owner, err) &&
            (owner != OWNER_US || remove_group(run->control, run->state.reverse, false, err)));
}
