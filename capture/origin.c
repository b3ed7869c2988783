/* The source itself and its tracked tables. Slots are in origin_slots.c. */
#include "capture/origin_step.h"

#include "base/log.h"
#include "base/stop.h"
#include "base/text.h"
#include "coordinator/hold.h"
#include "coordinator/stores.h"

#include <stdlib.h>
#include <string.h>

#define LOCK_SLICE_MS 100

bool origin_check_named(const struct group_view *view, struct error *err)
{
    if (view->source) {
        return true;
    }
    error_record(err, ERROR_INPUT, "group %s has no source", view->name);
    return error_hint(err, "give it one with: lockstep modify %s source=URL", view->name);
}

struct source *origin_open(const struct control *control, const struct group_view *view,
                           struct error *err)
{
    if (!origin_check_named(view, err)) {
        return NULL;
    }
    struct url url = {0};
    struct source *source = NULL;
    if (control_resolve(control, view->source, &url, err)) {
        const struct source_options options = {
            .group = view->name,
            .token = view->source_token,
            .timeout_ms = (int)view->settings.lock_timeout_ms,
        };
        source = source_open(&url, &options, err);
        url_free(&url);
    }
    if (!source) {
        error_record_context(err, "group %s", view->name);
    }
    return source;
}

bool origin_step_begin(struct origin_step *step, struct control *control, struct source *source,
                       const char *name, struct error *err)
{
    *step = (struct origin_step){control, source, .view = view_load(control, name, err)};
    while (step->view && !step->lock) {
        step->lock = control_lock(control, ROLE_SETUP, step->view->name, LOCK_SLICE_MS, err);
        if (!step->lock && (err->kind != ERROR_HELD || stop_requested())) {
            return false;
        }
    }
    return step->view && origin_step_refresh(step, err);
}

bool origin_step_refresh(struct origin_step *step, struct error *err)
{
    return view_refresh(step->control, &step->view, err) &&
           sourcing_read(step->control, step->view->name, &step->state, err);
}

bool origin_step_end(struct origin_step *step, bool ok, struct error *err)
{
    if (!ok && step->lock) {
        error_record_context(err, "group %s", step->view->name);
    }
    sourcing_free(&step->state);
    view_free(step->view);
    control_unlock(step->lock);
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

static bool list_claimed(struct source *source, const struct group_view *view, bool strict,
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
    return list_claimed(source, view, strict, tables, err) ||
           error_wrap(err, "group %s", view->name);
}

static bool check_identity(struct source *source, const struct group_view *view, struct error *err)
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
    return check_identity(source, view, err) || error_wrap(err, "group %s", view->name);
}

/* Makes the rows say that just `tables` are tracked. `fingerprints` has one for each table, which
 * is NULL where the stored one stays. Inside a write. */
static bool write_tables(struct origin_step *step, const struct definitions *tables,
                         char *const *fingerprints, bool new_are_loaded, struct error *err)
{
    const char *group = step->view->name;
    struct sourcing *state = &step->state;
    /* Read inside the write: the watcher and `modify` change rows without the lock. */
    bool ok = sourcing_read(step->control, group, state, err);
    for (size_t i = 0; ok && i < state->table_count; i++) {
        ok = sourcing_delete_table(step->control, group, state->tables[i].name, err);
    }
    for (size_t i = 0; ok && i < tables->count; i++) {
        const char *name = tables->items[i].table.name;
        const struct sourcing_table *old = sourcing_table(state, name);
        struct sourcing_table row =
            old ? *old : (struct sourcing_table){.name = name, .loaded = new_are_loaded};
        if (fingerprints[i]) {
            row.fingerprint = fingerprints[i];
            /* The copy that follows makes up for what was not logged. */
            row.diverged = row.loaded ? row.diverged : NULL;
        }
        ok = sourcing_put_table(step->control, group, &row, err);
    }
    int64_t generation = 0;
    return ok && sourcing_reroute(step->control, group, false, err) &&
           generation_raise(step->control, group, &generation, err);
}

static bool contains(const struct definitions *tables, const char *name)
{
    for (size_t i = 0; i < tables->count; i++) {
        if (strcmp(tables->items[i].table.name, name) == 0) {
            return true;
        }
    }
    return false;
}

/* One for each of `tables`, in its arena: NULL unless the table is among `fresh`. */
static char **take_fingerprints(struct source *source, struct definitions *tables,
                                const struct definitions *fresh, struct error *err)
{
    char **fingerprints = (char **)arena_alloc(&tables->arena, tables->count + 1, sizeof(char *));
    for (size_t i = 0; i < tables->count; i++) {
        const char *name = tables->items[i].table.name;
        char *fingerprint = NULL;
        if (contains(fresh, name) && !source_fingerprint(source, name, &fingerprint, err)) {
            return NULL;
        }
        fingerprints[i] = arena_strdup(&tables->arena, fingerprint);
        free(fingerprint);
    }
    return fingerprints;
}

static bool check_has_queues(const struct group_view *view, struct error *err)
{
    if (view->queue_count > 0) {
        return true;
    }
    error_record(err, ERROR_INPUT, "it has no queues");
    return error_hint(err, "add one: lockstep queue add QUEUE --group %s --tables A,B", view->name);
}

/* Everything is recorded in one write, after it is all at the source. Until then a repeat starts
 * from the beginning, and replaces the slot. */
static bool set_up(struct origin_step *step, struct error *err)
{
    struct control *control = step->control;
    const char *group = step->view->name;
    bool strict = step->state.table_count == 0;
    struct definitions tables = {0};
    struct source_slot slot = {0};
    char *identity = NULL;
    bool ok = check_has_queues(step->view, err) &&
              list_claimed(step->source, step->view, strict, &tables, err) &&
              source_track(step->source, &tables, err);
    char **fingerprints = ok ? take_fingerprints(step->source, &tables, &tables, err) : NULL;
    ok = fingerprints && source_create_slot(step->source, group, NULL, &slot, err) &&
         source_identify(step->source, &identity, err) &&
         control_begin(control, group, SQL_WRITE, err);
    if (ok) {
        ok = sourcing_put_identity(control, group, identity, err) &&
             sourcing_put_slot(control, group, group, true, slot.confirmed_lsn, err) &&
             write_tables(step, &tables, fingerprints, step->view->loaded_once, err);
        ok = control_finish(control, ok, true, err);
    }
    if (ok) {
        log_info("group %s: the source logs changes to %zu table%s after LSN %" PRI_LSN, group,
                 tables.count, tables.count == 1 ? "" : "s", slot.confirmed_lsn);
    }
    free(identity);
    arena_free(&tables.arena);
    return ok;
}

bool origin_set_up(struct control *control, struct source *source, const char *group,
                   struct error *err)
{
    struct origin_step step;
    bool ok =
        origin_step_begin(&step, control, source, group, err) &&
        (step.view->source_identity ? check_identity(source, step.view, err) : set_up(&step, err));
    return origin_step_end(&step, ok, err);
}

/* A claimed table that is tracked but no longer at the source keeps its row, for the watcher to
 * report. */
static void add_vanished(const struct origin_step *step, struct definitions *tables)
{
    const struct sourcing *state = &step->state;
    struct definition *items =
        arena_alloc(&tables->arena, tables->count + state->table_count + 1, sizeof *items);
    size_t count = 0;
    for (; count < tables->count; count++) {
        items[count] = tables->items[count];
    }
    for (size_t i = 0; i < state->table_count; i++) {
        const struct sourcing_table *row = &state->tables[i];
        if (row->loaded && !contains(tables, row->name)) {
            items[count++].table.name = arena_strdup(&tables->arena, row->name);
        }
    }
    tables->items = items;
    tables->count = count;
}

/* Tracks the claimed tables that are tracked now or are among `added`. A crash before the write
 * leaves an added table logged but unrecorded while its queue is gated, or a row for a table that
 * nothing claims, which counts as not loaded: either way the next load tracks and copies it. */
static bool retrack(struct origin_step *step, const struct definitions *added, struct error *err)
{
    struct definitions tables = {0};
    bool ok = check_identity(step->source, step->view, err) &&
              list_claimed(step->source, step->view, false, &tables, err);
    size_t kept = 0;
    for (size_t i = 0; ok && i < tables.count; i++) {
        const char *name = tables.items[i].table.name;
        if (sourcing_table(&step->state, name) || contains(added, name)) {
            tables.items[kept++] = tables.items[i];
        }
    }
    tables.count = kept;
    ok = ok && source_track(step->source, &tables, err);
    add_vanished(step, &tables);
    char **fingerprints = ok ? take_fingerprints(step->source, &tables, added, err) : NULL;
    ok = fingerprints && control_begin(step->control, step->view->name, SQL_WRITE, err) &&
         control_finish(step->control, write_tables(step, &tables, fingerprints, false, err), true,
                        err);
    arena_free(&tables.arena);
    return ok;
}

bool origin_track(struct control *control, struct source *source, const char *group,
                  const struct definitions *tables, struct error *err)
{
    struct origin_step step;
    bool ok = origin_step_begin(&step, control, source, group, err) && retrack(&step, tables, err);
    return origin_step_end(&step, ok, err);
}

bool origin_has_unclaimed(const struct group_view *view, const struct sourcing *state)
{
    for (size_t i = 0; i < state->table_count; i++) {
        if (!origin_queue_of(view, state->tables[i].name)) {
            return true;
        }
    }
    return false;
}

bool origin_untrack(struct control *control, struct source *source, const char *group,
                    struct error *err)
{
    const struct definitions none = {0};
    struct origin_step step;
    bool ok = origin_step_begin(&step, control, source, group, err) &&
              (!origin_has_unclaimed(step.view, &step.state) || retrack(&step, &none, err));
    return origin_step_end(&step, ok, err);
}

/* Queues only move forwards, and would skip whatever such a source sent. */
static bool check_not_behind(const struct origin_step *step, struct error *err)
{
    lsn_t highest = LSN_NONE;
    for (size_t i = 0; i < step->view->queue_count; i++) {
        const struct queue_view *queue = &step->view->queues[i];
        struct queue_info info;
        if (!stores_queue_info(step->control, step->view, queue,
                               (int)queue->settings.lock_timeout_ms, &info, err)) {
            return false;
        }
        highest = lsn_max(highest, info.complete_lsn);
    }
    lsn_t current = LSN_NONE;
    if (!source_current_lsn(step->source, &current, err)) {
        return false;
    }
    if (current >= highest) {
        return true;
    }
    error_record(err, ERROR_INCONSISTENT,
                 "the source is at LSN %" PRI_LSN ", below LSN %" PRI_LSN " that its queues hold",
                 current, highest);
    return error_hint(err,
                      "a group's LSNs never go back: run lockstep group drop %s, create it again, "
                      "and load it with --truncate",
                      step->view->name);
}

bool origin_start_over(struct control *control, struct source *source, const char *group,
                       struct error *err)
{
    struct origin_step step;
    bool ok = origin_step_begin(&step, control, source, group, err) &&
              check_not_behind(&step, err) && control_begin(control, group, SQL_WRITE, err);
    if (ok) {
        /* The new slot skips a gap, so no table may count as loaded by the time it is recorded. */
        int64_t generation = 0;
        ok = sourcing_reset(control, group, err) &&
             generation_raise(control, group, &generation, err);
        ok = control_finish(control, ok, true, err) && origin_step_refresh(&step, err) &&
             set_up(&step, err) && origin_step_refresh(&step, err);
    }
    if (ok) {
        origin_sweep_slots(&step, group);
    }
    return origin_step_end(&step, ok, err);
}
