#include "capture/renamed_table.h"

#include "base/text.h"
#include "coordinator/store/group_state.h"

bool renamed_table_check(struct renamed_table_guard *guard, const struct group_state *group,
                         const struct table *table, struct error *err)
{
    const char *name = table->name;
    if (guard->is_logged || group->ignored_columns.count == 0 ||
        map_get(&guard->passed, name, strlen(name)) != NULL ||
        text_equal(name, SCHEMA_CHANGE_TABLE) || !routes_claim(&group->routes, name) ||
        column_list_has_table(&group->ignored_columns, name)) {
        return true;
    }
    struct group_state *latest = NULL;
    struct source_state state = {0};
    bool ok = site_client_read(guard->site, group->name, &latest, &state, err);
    if (ok && source_state_table(&state, name) == NULL) {
        error_record(err, ERROR_HELD,
                     "ignore_columns: table %s is not one that the group has loaded, and may be a "
                     "listed one under a new name",
                     name);
        ok = error_hint(err, "if it is, list its columns under that name too; if not, load it");
    } else if (ok) {
        map_put(&guard->passed, name, strlen(name), guard);
    }
    source_state_free(&state);
    group_state_free(latest);
    return ok;
}
