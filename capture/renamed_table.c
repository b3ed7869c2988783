#include "capture/renamed_table.h"

#include "base/text.h"
#include "capture/column_check.h"
#include "coordinator/store/group_state.h"

static bool check_tracked(const struct renamed_table_guard *guard, const struct group_state *group,
                          const char *name, struct error *err)
{
    struct group_state *latest = NULL;
    struct source_state state = {0};
    bool ok = site_client_read(guard->site, group->name, &latest, &state, err);
    if (ok && source_state_table(&state, name) == NULL) {
        error_record(err, ERROR_HELD,
                     "ignore_columns: table %s is not one that the group has loaded, and may be a "
                     "listed one under a new name",
                     name);
        ok = error_hint(err, "if it is, list its columns under that name too; if not, load it");
    }
    source_state_free(&state);
    group_state_free(latest);
    return ok;
}

bool renamed_table_check(struct renamed_table_guard *guard, const struct group_state *group,
                         const struct table *table, struct error *err)
{
    if (guard->is_logged || group->ignored_columns.count == 0) {
        return true;
    }
    if (!guard->has_checked_columns &&
        !column_check_versions(guard->site, group, guard->source, false, err)) {
        return false;
    }
    guard->has_checked_columns = true;
    if (map_get(&guard->passed, &table->id, sizeof table->id) != NULL ||
        text_equal(table->name, SCHEMA_CHANGE_TABLE) ||
        !routes_claim(&group->routes, table->name)) {
        return true;
    }
    bool ok = column_list_has_table(&group->ignored_columns, table->name) ||
              check_tracked(guard, group, table->name, err);
    if (ok) {
        map_put(&guard->passed, &table->id, sizeof table->id, guard);
    }
    return ok;
}
