#include "capture/empty.h"

#include "base/log.h"
#include "capture/schema_guard.h"
#include "capture/table_copy.h"
#include "targets/ignored_columns.h"
#include "targets/loading.h"

struct emptiness {
    struct control *control;
    struct source *source;
    struct group_state *group_state;
    struct definitions tables;
    struct schema_guard guard;
    struct source *reader; /* Its own connection: a read cut short may leave one unusable. */
    struct source_snapshot *snapshot;
    bool possible; /* Nothing has been found yet that needs a real load. */
};

static bool on_row(void *context, const struct value *values, struct error *err)
{
    (void)values;
    ((struct emptiness *)context)->possible = false;
    return error_set(err, ERROR_FAILED, "a table has rows");
}

static bool check_tracked(struct emptiness *check, struct error *err)
{
    struct source_state state = {0};
    check->guard =
        (struct schema_guard){check->control, check->source, .group = check->group_state->name};
    bool ok =
        schema_guard_begin(&check->guard, err) &&
        source_setup_list_claimed(check->source, check->group_state, false, &check->tables, err) &&
        source_state_read(check->control, check->group_state->name, &state, err);
    for (size_t i = 0; ok && i < check->tables.count; i++) {
        const struct definition *table = &check->tables.items[i];
        check->possible &= source_state_table(&state, table->table.name) != NULL;
    }
    source_state_free(&state);
    return ok;
}

static bool check_large_objects(struct emptiness *check, struct error *err)
{
    struct sample sample = {0};
    bool ok = source_sample(check->source, &sample, err);
    facts_sort(&sample.facts);
    check->possible = !sample_has_new_large_objects(&sample.facts);
    facts_free(&sample.facts);
    return ok;
}

static bool check_source(struct emptiness *check, struct error *err)
{
    const struct rows_sink sink = {.context = check, .form = ROWS_VALUES, .row = on_row};
    check->reader = source_setup_open(check->control, check->group_state, err);
    check->snapshot = check->reader ? source_snapshot_new(check->reader, err) : NULL;
    bool ok = check->snapshot != NULL;
    for (size_t i = 0; ok && i < check->tables.count; i++) {
        ok = source_snapshot_read(check->snapshot, &check->tables.items[i], &sink, err);
    }
    return ok || !check->possible;
}

/* The copied LSN matters even with no rows: the slot is older than the snapshot, and may hold
 * changes to rows that were gone by then. */
static bool record_copy(struct emptiness *check, struct target *target,
                        const struct url_scheme *source_scheme, const struct definition *table,
                        struct error *err)
{
    struct table_copier copier = {check->snapshot, source_scheme, .table = table};
    return table_copy_run(&copier, target, err) &&
           source_state_set_loaded(check->control, check->group_state->name, table->table.name,
                                   err);
}

static bool fill_target(struct emptiness *check, struct error *err)
{
    const struct group_state *group = check->group_state;
    const struct target_options options = {
        .group = group->name,
        .ignored = group->ignored_objects,
        .lock_timeout_ms = (int)group->settings.lock_timeout_ms,
    };
    struct url source_url = {0};
    struct url target_url = {0};
    struct target *target = NULL;
    if (control_resolve(check->control, group->source, &source_url, err) &&
        control_resolve(check->control, group->target, &target_url, err)) {
        target = target_create(&target_url, &options, err);
    }
    bool ok = target != NULL;
    for (size_t i = 0; ok && check->possible && i < check->tables.count; i++) {
        bool has_rows = false;
        ok = target_has_rows(target, check->tables.items[i].table.name, &has_rows, err);
        check->possible = !has_rows;
    }
    ok = ok &&
         (!check->possible ||
          (schema_guard_create_tables(&check->guard, target, &source_url, &check->tables, err) &&
           target_relax_columns(target, &group->ignored_columns, err) &&
           schema_guard_begin_target(&check->guard, target, &check->tables,
                                     source_snapshot_lsn(check->snapshot), err)));
    for (size_t i = 0; ok && check->possible && i < check->tables.count; i++) {
        ok = record_copy(check, target, source_url.scheme, &check->tables.items[i], err);
    }
    target_free(target);
    url_free(&target_url);
    url_free(&source_url);
    return ok;
}

static bool load_if_empty(struct emptiness *check, struct error *err)
{
    static bool (*const steps[])(struct emptiness *, struct error *) = {
        check_tracked, check_large_objects, check_source, fill_target, NULL};
    check->possible = !check->group_state->loaded_once;
    for (size_t i = 0; check->possible && steps[i]; i++) {
        if (!steps[i](check, err)) {
            return false;
        }
    }
    if (!check->possible) {
        return true;
    }
    log_info("group %s needs no load: its tables are empty", check->group_state->name);
    return source_state_end_load(check->control, check->group_state->name,
                                 check->group_state->load_requests, err);
}

bool empty_load(struct control *control, struct source *source, const char *group,
                struct error *err)
{
    struct control_lock *lock = control_lock(control, ROLE_LOADER, group, 0, err);
    if (!lock) {
        return err->kind == ERROR_HELD;
    }
    struct emptiness check = {control, source,
                              .group_state = group_state_load(control, group, err)};
    bool ok = check.group_state && load_if_empty(&check, err);
    if (check.snapshot) {
        source_snapshot_free(check.snapshot);
    }
    source_free(check.reader);
    arena_free(&check.tables.arena);
    group_state_free(check.group_state);
    control_unlock(lock);
    return ok;
}
