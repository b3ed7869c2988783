#include "ops/config/plan.h"

#include "base/text.h"
#include "coordinator/store/registry.h"
#include "coordinator/store/source_state.h"
#include "ops/common/location_check.h"
#include "ops/common/quiesce.h"
#include "ops/create/create.h"
#include "ops/modify/modify.h"

#include <stdlib.h>
#include <string.h>

enum {
    OTHER_WORDS = 4 /* Target, source, and tables to add and to remove. */
};

/* Moves `text` into the arena. */
static const char *keep(char *text, struct arena *arena)
{
    const char *kept = arena_strdup(arena, text);
    free(text);
    return kept;
}

const char *step_place(const struct step *step, struct arena *arena)
{
    return step->name == step->group->name
               ? arena_format(arena, "groups.%s", step->name)
               : arena_format(arena, "groups.%s.queues.%s", step->group->name, step->name);
}

static const char *join(const struct table_list *tables, struct arena *arena)
{
    struct buf text = {0};
    for (size_t i = 0; i < tables->count; i++) {
        table_list_add(&text, tables->names[i]);
    }
    return keep(buf_take(&text), arena);
}

const char *step_describe(const struct step *step, struct arena *arena)
{
    static const char *const verbs[] = {
        [STEP_CREATE_GROUP] = "create", [STEP_ADD_QUEUE] = "add", [STEP_MODIFY] = "modify"};
    const struct assignment urls[] = {
        {.key = "target", .value = step->target},
        {.key = "source", .value = step->drops_source ? "none" : step->source},
        {.key = "store", .value = step->store},
        {0},
    };
    struct buf line = {0};
    buf_add_format(&line, "%s %s %s:", verbs[step->kind],
                   step->name == step->group->name ? "group" : "queue", step->name);
    for (const struct assignment *url = urls; url->key != NULL; url++) {
        if (url->value != NULL) {
            buf_add_format(&line, " %s=%s", url->key, keep(url_redact(url->value), arena));
        }
    }
    if (step->removed.count > 0) {
        buf_add_format(&line, " tables-=%s", join(&step->removed, arena));
    }
    if (step->added.count > 0) {
        buf_add_format(&line, " tables+=%s", join(&step->added, arena));
    }
    for (size_t i = 0; i < step->settings.count; i++) {
        const struct assignment *setting = &step->settings.items[i];
        buf_add_format(&line, " %s=%s", setting->key,
                       setting->value != NULL ? setting->value : "default");
    }
    return keep(buf_take(&line), arena);
}

static bool write_queue(const struct step *step, struct control *control, struct error *err)
{
    char *usual =
        step->store == NULL ? create_default_store(control_url(control), step->name, err) : NULL;
    const char *store = step->store != NULL ? step->store : usual;
    bool ok = store != NULL &&
              registry_add_queue(control, step->group->name, step->name, store, LSN_NONE, err) &&
              location_check_unshared(control, step->name, store, true, err);
    free(usual);
    return ok;
}

bool step_write(const struct step *step, struct control *control, struct error *err)
{
    const char *group = step->group->name;
    bool reroutes = step->kind == STEP_ADD_QUEUE || step->added.count + step->removed.count > 0;
    bool ok = !reroutes || quiesce_check_open(control, group, err);
    if (ok && step->kind == STEP_CREATE_GROUP) {
        ok = registry_add_group(control, group, step->target, step->source, err);
    } else if (ok && step->kind == STEP_ADD_QUEUE) {
        ok = write_queue(step, control, err);
    }
    ok =
        ok &&
        (step->target == NULL ||
         location_check_unshared(control, group, step->target, false, err)) &&
        group_update_settings(control, step->name, step->settings.items, step->settings.count, err);
    for (size_t i = 0; ok && i < step->removed.count; i++) {
        ok = registry_remove_route(control, step->name, step->removed.names[i], err);
    }
    for (size_t i = 0; ok && i < step->added.count; i++) {
        ok = registry_add_route(control, step->name, step->added.names[i], err);
    }
    return ok && registry_check_routes(control, group, err) &&
           source_state_reroute(control, group, false, err);
}

/* As an operator in the working directory would give it. */
static bool as_given(struct plan *plan, const char *stored, const char **given, struct error *err)
{
    *given = stored != NULL ? keep(url_rebase(stored, plan->folder, ".", err), &plan->arena) : NULL;
    return stored == NULL || *given != NULL;
}

/* Another queue may have taken some of them since the plan was made. */
static bool find_still_held(const struct step *step, struct control *control, struct arena *arena,
                            struct table_list *held, struct error *err)
{
    struct group_state *group = group_state_load(control, step->name, err);
    held->names = (const char **)arena_alloc(arena, step->removed.count, sizeof(char *));
    held->count = 0;
    for (size_t i = 0; group != NULL && i < group->routes.count; i++) {
        const struct route *route = &group->routes.items[i];
        if (route->queue != ROUTE_IGNORED &&
            text_equal(group->queues[route->queue].name, step->name) &&
            text_is_among(route->pattern, step->removed.names, step->removed.count)) {
            held->names[held->count++] = arena_strdup(arena, route->pattern);
        }
    }
    bool ok = group != NULL;
    group_state_free(group);
    return ok;
}

static bool run_modify(const struct step *step, const struct group_request *given,
                       const char **words, struct arena *arena, struct control *control,
                       int timeout_ms, struct error *err)
{
    size_t count = step->settings.count;
    if (given->target != NULL) {
        words[count++] = arena_format(arena, "target=%s", given->target);
    }
    if (given->source != NULL || step->drops_source) {
        words[count++] = arena_format(arena, "source=%s", given->source ? given->source : "none");
    }
    struct table_list removed = {0};
    if (step->removed.count > 0 && !find_still_held(step, control, arena, &removed, err)) {
        return false;
    }
    if (removed.count > 0) {
        words[count++] = arena_format(arena, "tables-=%s", join(&removed, arena));
    }
    if (step->added.count > 0) {
        words[count++] = arena_format(arena, "tables+=%s", join(&step->added, arena));
    }
    struct buf summary = {0};
    bool ok = count == 0 || modify(control, step->name, words, count, timeout_ms, &summary, err);
    buf_free(&summary);
    return ok;
}

bool step_run(const struct step *step, struct plan *plan, struct control *control, int timeout_ms,
              struct error *err)
{
    struct arena *arena = &plan->arena;
    size_t count = step->settings.count;
    const char **words = (const char **)arena_alloc(arena, count + OTHER_WORDS, sizeof *words);
    for (size_t i = 0; i < count; i++) {
        const struct assignment *setting = &step->settings.items[i];
        const char *value = setting->secret != NULL ? setting->secret : setting->value;
        words[i] = arena_format(arena, "%s=%s", setting->key, value != NULL ? value : "default");
    }
    struct group_request group = {step->name, .settings = words, .setting_count = count};
    struct queue_request queue = {step->name,
                                  step->group->name,
                                  step->added.count > 0 ? join(&step->added, arena) : NULL,
                                  .settings = words,
                                  .setting_count = count,
                                  .timeout_ms = timeout_ms};
    if (!as_given(plan, step->target, &group.target, err) ||
        !as_given(plan, step->source, &group.source, err) ||
        !as_given(plan, step->store, &queue.store, err)) {
        return false;
    }
    lsn_t start_lsn = LSN_NONE;
    switch (step->kind) {
    case STEP_CREATE_GROUP:
        return create_group(control_url(control)->location, &group, err);
    case STEP_ADD_QUEUE:
        return create_queue(control, &queue, &start_lsn, err);
    case STEP_MODIFY:
        break;
    }
    return run_modify(step, &group, words, arena, control, timeout_ms, err);
}
