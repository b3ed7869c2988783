/* The first set-up, and which tables the source tracks afterwards. */
#include "capture/source_setup_step.h"

#include "base/crash.h"
#include "base/log.h"
#include "base/lsn_text.h"
#include "capture/column_check.h"
#include "coordinator/store/generation.h"
#include "coordinator/store/group_state.h"

#include <stdlib.h>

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
        if (definitions_find(fresh, audit.findings[i].table) != NULL) {
            noted[i].fingerprint = arena_strdup(&tables->arena, audit.findings[i].current);
        }
    }
    arena_free(&audit.arena);
    return ok ? noted : NULL;
}

static bool check_has_queues(const struct group_state *group, struct error *err)
{
    if (group->queue_count > 0) {
        return true;
    }
    error_record(err, ERROR_INPUT, "it has no queues");
    return error_hint(err, "add one: lockstep queue add QUEUE --group %s --tables A,B",
                      group->name);
}

/* Everything is recorded in one write, after it is all at the source. Until then a repeat starts
 * from the beginning, and replaces the slot. */
static bool set_up(struct source_setup_step *step, struct error *err)
{
    const char *group = step->group_state->name;
    bool strict = step->state.table_count == 0;
    struct definitions tables = {0};
    struct source_slot slot = {0};
    char *identity = NULL;
    bool ok =
        check_has_queues(step->group_state, err) &&
        column_check_source(&step->group_state->ignored_columns, step->source, err) &&
        source_setup_step_list_claimed(step->source, step->group_state, strict, &tables, err) &&
        source_track(step->source, &tables, err) && CRASH_POINT("capture.tracked");
    struct note_table *noted = ok ? take_fingerprints(step->source, &tables, &tables, err) : NULL;
    ok = noted && source_create_slot(step->source, group, NULL, &slot, err) &&
         CRASH_POINT("capture.slot_created") && source_adopt_timeline(step->source, &identity, err);
    const struct note note = {
        .kind = NOTE_SET_UP,
        .tables = noted,
        .table_count = tables.count,
        .is_loaded = step->group_state->loaded_once,
        .identity = identity,
        .lsn = slot.confirmed_lsn,
    };
    ok = ok && source_setup_step_note(step, note, err) && CRASH_POINT("capture.set_up");
    if (ok) {
        log_info("group %s: the source logs changes to %zu table%s after LSN %s", group,
                 tables.count, tables.count == 1 ? "" : "s", lsn_text(slot.confirmed_lsn).text);
    }
    free(identity);
    arena_free(&tables.arena);
    return ok;
}

/* A claimed table that is tracked but no longer at the source keeps its row, for the watcher to
 * report. */
static void add_vanished(const struct source_setup_step *step, struct definitions *tables)
{
    const struct source_state *state = &step->state;
    struct definition *items =
        arena_alloc(&tables->arena, tables->count + state->table_count + 1, sizeof *items);
    size_t count = 0;
    for (; count < tables->count; count++) {
        items[count] = tables->items[count];
    }
    for (size_t i = 0; i < state->table_count; i++) {
        const struct source_state_table *row = &state->tables[i];
        if (row->loaded && definitions_find(tables, row->name) == NULL) {
            items[count++].table.name = arena_strdup(&tables->arena, row->name);
        }
    }
    tables->items = items;
    tables->count = count;
}

/* Tracks the claimed tables that are tracked now or are among `added`. A crash before the write
 * leaves an added table logged but unrecorded while its queue is gated, or a row for a table that
 * nothing claims, which counts as not loaded: either way the next load tracks and copies it. */
static bool retrack(struct source_setup_step *step, const struct definitions *added,
                    struct error *err)
{
    struct definitions tables = {0};
    bool ok = source_setup_step_follow(step, NULL, err) &&
              source_setup_step_list_claimed(step->source, step->group_state, false, &tables, err);
    size_t kept = 0;
    for (size_t i = 0; ok && i < tables.count; i++) {
        const char *name = tables.items[i].table.name;
        if (source_state_table(&step->state, name) || definitions_find(added, name) != NULL) {
            tables.items[kept++] = tables.items[i];
        }
    }
    tables.count = kept;
    ok = ok && source_track(step->source, &tables, err) && CRASH_POINT("capture.retracked");
    add_vanished(step, &tables);
    struct note_table *noted = ok ? take_fingerprints(step->source, &tables, added, err) : NULL;
    const struct note note = {NOTE_TABLES, .tables = noted, .table_count = tables.count};
    ok = noted && source_setup_step_note(step, note, err);
    arena_free(&tables.arena);
    return ok;
}

/* The setting `ddl`, or what the source allows, may have changed since the last time. Once schema
 * changes are logged, nothing looks for the renames that were not. */
static bool resume(struct source_setup_step *step, struct error *err)
{
    const struct definitions none = {0};
    struct source_ddl ddl;
    return source_setup_step_follow(step, NULL, err) && source_read_ddl(step->source, &ddl, err) &&
           (!ddl.is_due ||
            (column_check_not_replaced(step->site, step->group_state, step->source, err) &&
             retrack(step, &none, err)));
}

bool source_setup_set_up(struct site_client site, struct source *source, const char *group,
                         struct error *err)
{
    struct source_setup_step step;
    bool ok = source_setup_step_begin(&step, site, source, group, err) &&
              (step.group_state->source_identity ? resume(&step, err) : set_up(&step, err));
    return source_setup_step_end(&step, ok, err);
}

bool source_setup_track(struct control *control, struct source *source, const char *group,
                        const struct definitions *tables, struct error *err)
{
    struct source_setup_step step;
    bool ok = source_setup_step_begin(&step, site_client_of(control), source, group, err) &&
              retrack(&step, tables, err);
    return source_setup_step_end(&step, ok, err);
}

bool source_setup_has_unclaimed(const struct group_state *group, const struct source_state *state)
{
    for (size_t i = 0; i < state->table_count; i++) {
        if (!group_state_queue_of(group, state->tables[i].name)) {
            return true;
        }
    }
    return false;
}

bool source_setup_untrack(struct site_client site, struct source *source, const char *group,
                          struct error *err)
{
    const struct definitions none = {0};
    struct source_setup_step step;
    bool ok =
        source_setup_step_begin(&step, site, source, group, err) &&
        (!source_setup_has_unclaimed(step.group_state, &step.state) || retrack(&step, &none, err));
    return source_setup_step_end(&step, ok, err);
}

/* Queues only move forwards, and would skip whatever such a source sent. */
static bool check_not_behind(const struct source_setup_step *step, struct error *err)
{
    lsn_t highest = LSN_NONE;
    for (size_t i = 0; i < step->group_state->queue_count; i++) {
        lsn_t lsn = LSN_NONE;
        if (!site_client_queue_lsn(step->site, step->group_state, &step->group_state->queues[i],
                                   &lsn, err)) {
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
                 "the source is at LSN %s, below LSN %s that its queues hold",
                 lsn_text(current).text, lsn_text(highest).text);
    return error_hint(err,
                      "only a repair can take a group's LSNs back: lockstep verify %s --repair",
                      step->group_state->name);
}

static bool set_up_anew(struct source_setup_step *step, struct error *err)
{
    bool ok = set_up(step, err) && source_setup_step_refresh(step, err);
    if (ok) {
        source_setup_sweep_slots(step, step->group);
    }
    return ok;
}

bool source_setup_anew(struct control *control, struct source *source, const char *group,
                       struct error *err)
{
    struct source_setup_step step;
    bool ok = source_setup_step_begin(&step, site_client_of(control), source, group, err) &&
              set_up_anew(&step, err);
    return source_setup_step_end(&step, ok, err);
}

bool source_setup_start_over(struct control *control, struct source *source, const char *group,
                             struct error *err)
{
    struct source_setup_step step;
    bool ok = source_setup_step_begin(&step, site_client_of(control), source, group, err) &&
              check_not_behind(&step, err) && control_begin(control, group, SQL_WRITE, err);
    if (ok) {
        /* The new slot skips a gap, so no table may count as loaded by the time it is recorded. */
        int64_t generation = 0;
        ok = source_state_reset(control, group, err) &&
             generation_raise(control, group, &generation, err);
        ok = control_finish(control, ok, true, err) && CRASH_POINT("load.started_over") &&
             source_setup_step_refresh(&step, err) && set_up_anew(&step, err);
    }
    return source_setup_step_end(&step, ok, err);
}
