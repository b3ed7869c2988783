/* Refuses a gap that cannot be mended as things stand. Nothing is changed. */
#include "ops/verify/state.h"

#include "capture/column_check.h"
#include "coordinator/stores.h"
#include "ops/verify/mend_needs.h"
#include "targets/loading.h"

static bool check_not_held(const struct group_state *group, struct error *err)
{
    if (group->applyupto_lsn != LSN_MAX || group->applyupto_time_us != 0) {
        error_record(err, ERROR_INPUT, "a repair would take the target past applyupto");
        return error_hint(err, "first run: lockstep modify %s applyupto=none", group->name);
    }
    for (size_t i = 0; i < group->queue_count; i++) {
        if (group->queues[i].paused) {
            error_record(err, ERROR_INPUT, "queue %s is paused", group->queues[i].name);
            return error_hint(err, "first run: lockstep modify %s resume", group->queues[i].name);
        }
    }
    return true;
}

static bool check_queues_open(const struct verify *verify, struct error *err)
{
    const struct group_state *group = verify->group_state;
    bool ok = true;
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        struct queue_info info;
        ok = stores_queue_info(verify->control, group, &group->queues[i],
                               verify->options->timeout_ms, &info, err) &&
             stores_check_same_file(verify->control, &group->queues[i], &info, err);
    }
    return ok;
}

/* A mistyped URL must not cost the queues what they hold. */
static bool check_is_related(struct verify *verify, const struct gap_schemas *schemas,
                             struct error *err)
{
    struct source_state state = {0};
    bool ok = source_state_read(verify->control, verify->options->group, &state, err);
    bool is_related = state.table_count == 0;
    for (size_t i = 0; i < verify->claimed.count; i++) {
        const char *name = verify->claimed.items[i].table.name;
        is_related = is_related || source_state_table(&state, name) != NULL ||
                     facts_find(&schemas->target, "table", "", name) != NULL;
    }
    source_state_free(&state);
    if (ok && !is_related) {
        error_record(err, ERROR_INPUT, "the source has none of the group's tables");
        ok = error_hint(err,
                        "name the right one with: lockstep modify %s source=URL; or if they were "
                        "renamed, rename them at the target, and see that a queue claims them",
                        verify->options->group);
    }
    return ok;
}

/* The statements of the gap are lost with its rows. SQLite may spell a name in another case. */
static bool check_columns(struct verify *verify, const struct gap_schemas *schemas,
                          struct target *target, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < verify->claimed.count; i++) {
        const struct definition *table = &verify->claimed.items[i];
        bool exists = facts_find(&schemas->target, "table", "", table->table.name) != NULL;
        ok = (exists || target_has_rows(target, table->table.name, &exists, err)) &&
             (!exists ||
              (mend_schema_can_alter(schemas, table->table.name)
                   ? mend_needs_check(schemas, table->table.name, err)
                   : scan_new(target, table, verify->source_scheme, &verify->arena, err) != NULL));
    }
    return ok || (err->kind == ERROR_INCONSISTENT && error_wrap(err, GAP_SCHEMAS_MISSED));
}

bool verify_check_ignored(struct verify *verify, struct error *err)
{
    const struct group_state *group = verify->group_state;
    return column_check_source(&group->ignored_columns, verify->source, err) &&
           column_check_versions(site_client_of(verify->control), group, verify->source, true, err);
}

bool verify_check_mendable(struct verify *verify, struct target *target, struct error *err)
{
    if (verify->options->tables.count > 0) {
        error_record(err, ERROR_INPUT, "a gap concerns every table");
        return error_hint(err, "leave out --tables");
    }
    struct gap_schemas schemas = {0};
    bool ok = check_not_held(verify->group_state, err) && check_queues_open(verify, err) &&
              verify_choose(verify, err) && verify_read_schemas(verify, target, &schemas, err) &&
              check_is_related(verify, &schemas, err) && gap_schemas_check_claimed(&schemas, err) &&
              verify_check_ignored(verify, err) &&
              gap_schemas_check_storage(&schemas, schemas.is_alterable, err) &&
              check_columns(verify, &schemas, target, err);
    gap_schemas_free(&schemas);
    return ok;
}
