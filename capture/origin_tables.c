/* The first set-up, and which tables the source tracks afterwards. */
#include "capture/origin_step.h"

#include "base/crash.h"
#include "base/log.h"
#include "coordinator/hold.h"

#include <stdlib.h>
#include <string.h>

static bool contains(const struct definitions *tables, const char *name)
{
    for (size_t i = 0; i < tables->count; i++) {
        if (strcmp(tables->items[i].table.name, name) == 0) {
            return true;
        }
    }
    return false;
}

/* One for each of `tables`, in its arena, with a fingerprint if the table is among `fresh`. */
static struct note_table *take_fingerprints(struct source *source, struct definitions *tables,
                                            const struct definitions *fresh, struct error *err)
{
    struct note_table *noted = arena_alloc(&tables->arena, tables->count + 1, sizeof *noted);
    struct source_audit audit = {.count = tables->count};
    audit.findings = arena_alloc(&audit.arena, audit.count, sizeof *audit.findings);
    for (size_t i = 0; i < tables->count; i++) {
        audit.findings[i].table = tables->items[i].table.name;
    }
    bool ok = source_audit(source, &audit, err);
    for (size_t i = 0; ok && i < tables->count; i++) {
        noted[i].name = tables->items[i].table.name;
        if (contains(fresh, audit.findings[i].table)) {
            noted[i].fingerprint = arena_strdup(&tables->arena, audit.findings[i].current);
        }
    }
    arena_free(&audit.arena);
    return ok ? noted : NULL;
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
    const char *group = step->view->name;
    bool strict = step->state.table_count == 0;
    struct definitions tables = {0};
    struct source_slot slot = {0};
    char *identity = NULL;
    bool ok = check_has_queues(step->view, err) &&
              origin_step_list_claimed(step->source, step->view, strict, &tables, err) &&
              source_track(step->source, &tables, err) && CRASH_POINT("capture.tracked");
    struct note_table *noted = ok ? take_fingerprints(step->source, &tables, &tables, err) : NULL;
    ok = noted && source_create_slot(step->source, group, NULL, &slot, err) &&
         CRASH_POINT("capture.slot_created") && source_identify(step->source, &identity, err);
    const struct note note = {
        .kind = NOTE_SET_UP,
        .tables = noted,
        .table_count = tables.count,
        .is_loaded = step->view->loaded_once,
        .identity = identity,
        .lsn = slot.confirmed_lsn,
    };
    ok = ok && origin_step_note(step, note, err) && CRASH_POINT("capture.set_up");
    if (ok) {
        log_info("group %s: the source logs changes to %zu table%s after LSN %" PRI_LSN, group,
                 tables.count, tables.count == 1 ? "" : "s", slot.confirmed_lsn);
    }
    free(identity);
    arena_free(&tables.arena);
    return ok;
}

bool origin_set_up(struct standby standby, struct source *source, const char *group,
                   struct error *err)
{
    struct origin_step step;
    bool ok = origin_step_begin(&step, standby, source, group, err) &&
              (step.view->source_identity ? origin_step_check_identity(source, step.view, err)
                                          : set_up(&step, err));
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
    bool ok = origin_step_check_identity(step->source, step->view, err) &&
              origin_step_list_claimed(step->source, step->view, false, &tables, err);
    size_t kept = 0;
    for (size_t i = 0; ok && i < tables.count; i++) {
        const char *name = tables.items[i].table.name;
        if (sourcing_table(&step->state, name) || contains(added, name)) {
            tables.items[kept++] = tables.items[i];
        }
    }
    tables.count = kept;
    ok = ok && source_track(step->source, &tables, err) && CRASH_POINT("capture.retracked");
    add_vanished(step, &tables);
    struct note_table *noted = ok ? take_fingerprints(step->source, &tables, added, err) : NULL;
    const struct note note = {NOTE_TABLES, .tables = noted, .table_count = tables.count};
    ok = noted && origin_step_note(step, note, err);
    arena_free(&tables.arena);
    return ok;
}

bool origin_track(struct control *control, struct source *source, const char *group,
                  const struct definitions *tables, struct error *err)
{
    struct origin_step step;
    bool ok = origin_step_begin(&step, standby_of(control), source, group, err) &&
              retrack(&step, tables, err);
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

bool origin_untrack(struct standby standby, struct source *source, const char *group,
                    struct error *err)
{
    const struct definitions none = {0};
    struct origin_step step;
    bool ok = origin_step_begin(&step, standby, source, group, err) &&
              (!origin_has_unclaimed(step.view, &step.state) || retrack(&step, &none, err));
    return origin_step_end(&step, ok, err);
}

/* Queues only move forwards, and would skip whatever such a source sent. */
static bool check_not_behind(const struct origin_step *step, struct error *err)
{
    lsn_t highest = LSN_NONE;
    for (size_t i = 0; i < step->view->queue_count; i++) {
        lsn_t lsn = LSN_NONE;
        if (!standby_queue_lsn(step->standby, step->view, &step->view->queues[i], &lsn, err)) {
            return false;
        }
        highest = lsn_max(highest, lsn);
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
    bool ok = origin_step_begin(&step, standby_of(control), source, group, err) &&
              check_not_behind(&step, err) && control_begin(control, group, SQL_WRITE, err);
    if (ok) {
        /* The new slot skips a gap, so no table may count as loaded by the time it is recorded. */
        int64_t generation = 0;
        ok = sourcing_reset(control, group, err) &&
             generation_raise(control, group, &generation, err);
        ok = control_finish(control, ok, true, err) && CRASH_POINT("load.started_over") &&
             origin_step_refresh(&step, err) && set_up(&step, err) &&
             origin_step_refresh(&step, err);
    }
    if (ok) {
        origin_sweep_slots(&step, group);
    }
    return origin_step_end(&step, ok, err);
}
