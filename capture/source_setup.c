/* Opening and inspecting the source. source_setup_tables.c and source_setup_slots.c change it. */
#include "capture/source_setup_step.h"

#include "base/mem.h"
#include "base/stop.h"
#include "base/text.h"
#include "coordinator/stores.h"

#include <stdlib.h>
#include <string.h>

static enum source_target target_of(const struct group_state *group, const struct url *source)
{
    struct url url = {0};
    struct error unknown;
    if (group->target[0] == '\0' || !url_resolve(group->target, NULL, &url, &unknown)) {
        return SOURCE_TARGET_UNKNOWN;
    }
    enum source_target target =
        url.scheme == source->scheme ? SOURCE_TARGET_ALIKE : SOURCE_TARGET_OTHER;
    url_free(&url);
    return target;
}

bool source_setup_check_named(const struct group_state *group, struct error *err)
{
    if (group->source) {
        return true;
    }
    error_record(err, ERROR_INPUT, "group %s has no source", group->name);
    return error_hint(err, "give it one with: lockstep modify %s source=URL", group->name);
}

static struct source *open_source(struct site_client site, const struct group_state *group,
                                  int timeout_ms, int answer_timeout_ms, struct error *err)
{
    if (!source_setup_check_named(group, err)) {
        return NULL;
    }
    struct url url = {0};
    struct source *source = NULL;
    if (site_client_locate_source(site, group, &url, err)) {
        const struct source_options options = {
            .group = group->name,
            .token = group->source_token,
            .timeout_ms = timeout_ms,
            .answer_timeout_ms = answer_timeout_ms,
            .target = target_of(group, &url),
            .ddl = group->settings.ddl,
            .ddl_rows_bytes = group->settings.ddl_rows_mb * (int64_t)MEBIBYTE,
        };
        source = source_open(&url, &options, err);
        url_free(&url);
    }
    if (!source) {
        error_record_context(err, "group %s", group->name);
    }
    return source;
}

struct source *source_setup_reach(struct site_client site, const struct group_state *group,
                                  struct error *err)
{
    return open_source(site, group, (int)group->settings.lock_timeout_ms, 0, err);
}

struct source *source_setup_open(struct control *control, const struct group_state *group,
                                 struct error *err)
{
    return source_setup_reach(site_client_of(control), group, err);
}

struct source *source_setup_open_briefly(struct control *control, const struct group_state *group,
                                         int timeout_ms, struct error *err)
{
    return open_source(site_client_of(control), group, timeout_ms, timeout_ms + STORES_ANSWER_MS,
                       err);
}

bool source_setup_step_begin(struct source_setup_step *step, struct site_client site,
                             struct source *source, const char *group, struct error *err)
{
    *step = (struct source_setup_step){site, source, .group = group};
    while (!step->lock) {
        step->lock = site_client_lock(site, ROLE_SETUP, group, err);
        if (!step->lock && (err->kind != ERROR_HELD || stop_requested())) {
            return false;
        }
    }
    return source_setup_step_refresh(step, err);
}

bool source_setup_step_note(struct source_setup_step *step, struct note note, struct error *err)
{
    note.group = step->group;
    return site_client_note(step->site, &note, err);
}

bool source_setup_step_refresh(struct source_setup_step *step, struct error *err)
{
    return site_client_read(step->site, step->group, &step->group_state, &step->state, err);
}

bool source_setup_step_end(struct source_setup_step *step, bool ok, struct error *err)
{
    if (!ok && step->group_state) {
        error_record_context(err, "group %s", step->group);
    }
    source_state_free(&step->state);
    group_state_free(step->group_state);
    site_client_unlock(step->site, step->lock);
    return ok;
}

bool source_setup_check_route(const struct group_state *group, const struct route *route,
                              const struct definitions *tables, struct error *err)
{
    /* A migration may have dropped or renamed the table, or be about to create it. */
    bool may_be_absent =
        group->settings.ddl != DDL_OFF && (group->loaded_once || tables->count == 0);
    if (may_be_absent || route->queue == ROUTE_IGNORED || strpbrk(route->pattern, "*?[")) {
        return true;
    }
    struct routes alone = group->routes;
    alone.items = route;
    alone.count = 1;
    for (size_t i = 0; i < tables->count; i++) {
        if (routes_match(&alone, tables->items[i].table.name)) {
            return true;
        }
    }
    const char *queue = group->queues[route->queue].name;
    error_record(err, ERROR_INPUT, "queue %s claims table %s, which the source does not have",
                 queue, route->pattern);
    return error_hint(err, "create it there, or run: lockstep modify %s tables-=TABLE", queue);
}

bool source_setup_step_list_claimed(struct source *source, const struct group_state *group,
                                    bool strict, struct definitions *tables, struct error *err)
{
    bool ok = source_list_tables(source, tables, err);
    for (size_t i = 0; ok && strict && i < group->routes.count; i++) {
        ok = source_setup_check_route(group, &group->routes.items[i], tables, err);
    }
    size_t kept = 0;
    for (size_t i = 0; ok && i < tables->count; i++) {
        size_t queue = ROUTE_IGNORED;
        ok = routes_find(&group->routes, tables->items[i].table.name, &queue, err) || !strict;
        if (queue != ROUTE_IGNORED) {
            tables->items[kept++] = tables->items[i];
        }
    }
    tables->count = kept;
    column_list_leave_out(&group->ignored_columns, tables);
    return ok;
}

bool source_setup_list_claimed(struct source *source, const struct group_state *group, bool strict,
                               struct definitions *tables, struct error *err)
{
    return source_setup_step_list_claimed(source, group, strict, tables, err) ||
           error_wrap(err, "group %s", group->name);
}

bool source_setup_find_untracked(struct control *control, struct source *source,
                                 const struct group_state *group, char **table, struct error *err)
{
    struct definitions claimed = {0};
    struct source_state state = {0};
    bool ok = source_setup_list_claimed(source, group, false, &claimed, err) &&
              source_state_read(control, group->name, &state, err);
    *table = NULL;
    for (size_t i = 0; ok && *table == NULL && i < claimed.count; i++) {
        const char *name = claimed.items[i].table.name;
        *table = source_state_table(&state, name) == NULL ? mem_strdup(name) : NULL;
    }
    source_state_free(&state);
    arena_free(&claimed.arena);
    return ok;
}
