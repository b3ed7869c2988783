/* Takes the snapshot, sees that the plan still fits it, and creates and copies the tables. */
#include "ops/load/state.h"

#include "base/crash.h"
#include "base/log.h"
#include "base/lsn_text.h"
#include "capture/column_check.h"
#include "capture/sampler.h"
#include "coordinator/store/phase.h"

static bool redefine(struct load_table *table, const struct definitions *current, struct error *err)
{
    const struct definition *found = definitions_find(current, table->name);
    if (found != NULL) {
        table->definition = found;
        return true;
    }
    error_record(err, ERROR_UNAVAILABLE, "table %s has just been dropped or renamed at the source",
                 table->name);
    return error_hint(err, "run load again");
}

/* Its creation would be passed over, and its rows with it. */
static bool check_none_new(const struct load *load, const struct definitions *current,
                           struct error *err)
{
    for (size_t i = 0; load->guard.is_logged && load->is_first && i < current->count; i++) {
        const char *name = current->items[i].table.name;
        if (group_state_queue_of(load->group_state, name) != NULL &&
            definitions_find(&load->claimed, name) == NULL) {
            error_record(err, ERROR_UNAVAILABLE, "table %s has just been made at the source", name);
            return error_hint(err, "run load again");
        }
    }
    return true;
}

/* Capture may have followed a rename since the load was planned. */
static bool check_same_ignored(const struct load *load, struct error *err)
{
    struct group_state *now = group_state_load(load->control, load->group, err);
    bool ok = now != NULL &&
              (column_list_equal(&now->ignored_columns, &load->group_state->ignored_columns) ||
               error_set(err, ERROR_UNAVAILABLE, "ignore_columns has just changed"));
    group_state_free(now);
    return ok;
}

/* A column added between the plan and the snapshot would be left out of the copy, with values that
 * no later change brings. */
static bool redefine_tables(struct load *load, struct definitions *current, struct error *err)
{
    if (!source_list_tables(load->source, current, err)) {
        return false;
    }
    const struct column_list *ignored = &load->group_state->ignored_columns;
    bool ok = check_same_ignored(load, err) && check_none_new(load, current, err);
    if (ok &&
        !(column_check_tables(ignored, current, err) && load_check_column_versions(load, err))) {
        return false;
    }
    column_list_leave_out(ignored, current);
    for (size_t i = 0; ok && i < load->claimed.count; i++) {
        ok = load->tables[i].step != LOAD_COPY || redefine(&load->tables[i], current, err);
    }
    load->is_outdated = !ok;
    return ok;
}

/* A migration may have come between the plan and the snapshot, and would be passed over. */
static bool create_tables(struct load *load, lsn_t lsn, struct error *err)
{
    struct definitions due = load_due_definitions(load);
    struct control_lock *lock =
        phase_exclude_failover(load->control, load->group, load->timeout_ms, err);
    bool ok =
        lock != NULL && load_check_gap(load, load->target, err) &&
        schema_guard_create_tables(&load->guard, load->target, &load->source_url, &due, err) &&
        (!load->is_first ||
         schema_guard_begin_target(&load->guard, load->target, &load->claimed, lsn, err));
    control_unlock(lock);
    return ok;
}

/* With a sample from before the schema, a failover would have to guess at what is new in it. */
static bool sample_source(struct load *load, struct error *err)
{
    struct sampler sampler = {0};
    bool ok = !load->is_first || !load->guard.is_logged ||
              sampler_run(&sampler, site_client_of(load->control), load->source, load->group, err);
    sampler_free(&sampler);
    return ok;
}

bool load_copy_tables(struct load *load, struct load_report *report, struct error *err)
{
    /* A receiver gets the copies as a transaction, at an LSN that it must not have had. */
    if (target_traits(&load->target_url).is_receiver && !source_advance(load->source, err)) {
        return false;
    }
    struct source_snapshot *snapshot = source_snapshot_new(load->source, err);
    if (snapshot == NULL) {
        return false;
    }
    size_t count = load_count(load, LOAD_COPY);
    report->lsn = source_snapshot_lsn(snapshot);
    log_info("group %s: copying %zu table%s as of LSN %s", load->group, count,
             count == 1 ? "" : "s", lsn_text(report->lsn).text);
    struct definitions current = {0};
    bool ok = redefine_tables(load, &current, err) && create_tables(load, report->lsn, err) &&
              CRASH_POINT("load.tables_created") && sample_source(load, err) &&
              (count == 0 || load_copy(load, snapshot, report, err)) &&
              CRASH_POINT("load.all_copied");
    source_snapshot_free(snapshot);
    arena_free(&current.arena);
    return ok;
}
