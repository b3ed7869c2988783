/* Opening and inspecting the source. origin_tables.c and origin_slots.c change it. */
#include "capture/origin_step.h"

#include "base/mem.h"
#include "base/stop.h"
#include "base/text.h"
#include "coordinator/stores.h"

#include <stdlib.h>
#include <string.h>

static enum source_target target_of(const struct group_view *view)
{
    struct url url = {0};
    struct error unknown;
    if (view->target[0] == '\0' || !url_resolve(view->target, NULL, &url, &unknown)) {
        return SOURCE_TARGET_UNKNOWN;
    }
    enum source_target target = url.kind == URL_SQLITE ? SOURCE_TARGET_SQLITE : SOURCE_TARGET_OTHER;
    url_free(&url);
    return target;
}

bool origin_check_named(const struct group_view *view, struct error *err)
{
    if (view->source) {
        return true;
    }
    error_record(err, ERROR_INPUT, "group %s has no source", view->name);
    return error_hint(err, "give it one with: lockstep modify %s source=URL", view->name);
}

static struct source *open_source(struct standby standby, const struct group_view *view,
                                  int timeout_ms, int answer_timeout_ms, struct error *err)
{
    if (!origin_check_named(view, err)) {
        return NULL;
    }
    struct url url = {0};
    struct source *source = NULL;
    if (standby_locate_source(standby, view, &url, err)) {
        const struct source_options options = {
            .group = view->name,
            .token = view->source_token,
            .timeout_ms = timeout_ms,
            .answer_timeout_ms = answer_timeout_ms,
            .target = target_of(view),
        };
        source = source_open(&url, &options, err);
        url_free(&url);
    }
    if (!source) {
        error_record_context(err, "group %s", view->name);
    }
    return source;
}

struct source *origin_reach(struct standby standby, const struct group_view *view,
                            struct error *err)
{
    return open_source(standby, view, (int)view->settings.lock_timeout_ms, 0, err);
}

struct source *origin_open(struct control *control, const struct group_view *view,
                           struct error *err)
{
    return origin_reach(standby_of(control), view, err);
}

struct source *origin_open_briefly(struct control *control, const struct group_view *view,
                                   int timeout_ms, struct error *err)
{
    return open_source(standby_of(control), view, timeout_ms, timeout_ms + STORES_ANSWER_MS, err);
}

bool origin_step_begin(struct origin_step *step, struct standby standby, struct source *source,
                       const char *group, struct error *err)
{
    *step = (struct origin_step){standby, source, .group = group};
    while (!step->lock) {
        step->lock = standby_lock(standby, ROLE_SETUP, group, err);
        if (!step->lock && (err->kind != ERROR_HELD || stop_requested())) {
            return false;
        }
    }
    return origin_step_refresh(step, err);
}

bool origin_step_note(struct origin_step *step, struct note note, struct error *err)
{
    note.group = step->group;
    return standby_note(step->standby, &note, err);
}

bool origin_step_refresh(struct origin_step *step, struct error *err)
{
    return standby_read(step->standby, step->group, &step->view, &step->state, err);
}

bool origin_step_end(struct origin_step *step, bool ok, struct error *err)
{
    if (!ok && step->view) {
        error_record_context(err, "group %s", step->group);
    }
    sourcing_free(&step->state);
    view_free(step->view);
    standby_unlock(step->standby, step->lock);
    return ok;
}

const struct queue_view *origin_queue_of(const struct group_view *view, const char *table)
{
    return sourcing_queue_of(view, table);
}

bool origin_check_route(const struct group_view *view, const struct route *route,
                        const struct definitions *tables, struct error *err)
{
    if (route->queue == ROUTE_IGNORED || strpbrk(route->pattern, "*?[")) {
        return true;
    }
    struct routes alone = view->routes;
    alone.items = route;
    alone.count = 1;
    for (size_t i = 0; i < tables->count; i++) {
        if (routes_match(&alone, tables->items[i].table.name)) {
            return true;
        }
    }
    const char *queue = view->queues[route->queue].name;
    error_record(err, ERROR_INPUT, "queue %s claims table %s, which the source does not have",
                 queue, route->pattern);
    return error_hint(err, "create it there, or run: lockstep modify %s tables-=TABLE", queue);
}

bool origin_step_list_claimed(struct source *source, const struct group_view *view, bool strict,
                              struct definitions *tables, struct error *err)
{
    bool ok = source_list_tables(source, tables, err);
    for (size_t i = 0; ok && strict && i < view->routes.count; i++) {
        ok = origin_check_route(view, &view->routes.items[i], tables, err);
    }
    size_t kept = 0;
    for (size_t i = 0; ok && i < tables->count; i++) {
        size_t queue = ROUTE_IGNORED;
        ok = routes_find(&view->routes, tables->items[i].table.name, &queue, err) || !strict;
        if (queue != ROUTE_IGNORED) {
            tables->items[kept++] = tables->items[i];
        }
    }
    tables->count = kept;
    return ok;
}

bool origin_list_claimed(struct source *source, const struct group_view *view, bool strict,
                         struct definitions *tables, struct error *err)
{
    return origin_step_list_claimed(source, view, strict, tables, err) ||
           error_wrap(err, "group %s", view->name);
}

bool origin_find_untracked(struct control *control, struct source *source,
                           const struct group_view *view, char **table, struct error *err)
{
    struct definitions claimed = {0};
    struct sourcing state = {0};
    bool ok = origin_list_claimed(source, view, false, &claimed, err) &&
              sourcing_read(control, view->name, &state, err);
    *table = NULL;
    for (size_t i = 0; ok && *table == NULL && i < claimed.count; i++) {
        const char *name = claimed.items[i].table.name;
        *table = sourcing_table(&state, name) == NULL ? mem_strdup(name) : NULL;
    }
    sourcing_free(&state);
    arena_free(&claimed.arena);
    return ok;
}

bool origin_step_check_identity(struct source *source, const struct group_view *view,
                                struct error *err)
{
    char *identity = NULL;
    bool ok = !view->source_identity || source_identify(source, &identity, err);
    if (ok && !text_equal(identity, view->source_identity)) {
        error_record(err, ERROR_INCONSISTENT,
                     "the source is a different database, or was restored or promoted: it is %s, "
                     "and the group was set up at %s",
                     identity, view->source_identity);
        ok = error_hint(err,
                        "point the group back with: lockstep modify %s source=URL; or copy "
                        "everything from this one with: lockstep load %s --truncate",
                        view->name, view->name);
    }
    free(identity);
    return ok;
}

bool origin_check_identity(struct source *source, const struct group_view *view, struct error *err)
{
    return origin_step_check_identity(source, view, err) || error_wrap(err, "group %s", view->name);
}
