#include "coordinator/store/column_changes.h"

#include "base/mem.h"
#include "base/text.h"
#include "coordinator/store/events.h"
#include "coordinator/store/group_update.h"
#include "message/column_splits.h"

#include <stdlib.h>

/* An entry for a column that the source does not have has kept nothing back. */
static bool mark_diverged(struct control *control, const char *group,
                          const struct listed_column *column, struct error *err)
{
    struct sql *db = control_sql(control);
    char *reason = mem_format("column %s of table %s has left ignore_columns, and the target "
                              "lacks its values",
                              column->name, column->table);
    bool ok =
        sql_exec(db,
                 "UPDATE source_tables SET diverged = coalesce(diverged, $4)"
                 " WHERE mcgname = $1 AND lower(table_name) = lower($2) AND loaded = 1"
                 " AND ($5 = 0 OR EXISTS (SELECT 1 FROM source_facts WHERE mcgname = $1"
                 "  AND kind = 'column' AND parent = table_name AND lower(name) = lower($3)))",
                 SQL_ARGS(sql_text(group), sql_text(column->table), sql_text(column->name),
                          sql_text(reason), sql_int(column->may_be_absent)),
                 err);
    ok = ok && (sql_changed(db) == 0 || group_update_count_divergence(control, group, reason, err));
    free(reason);
    return ok;
}

bool column_changes_settle(struct control *control, const struct group_state *before,
                           const struct group_state *after, struct error *err)
{
    const struct column_list *was = &before->ignored_columns;
    bool is_loading = false;
    if (column_list_equal(was, &after->ignored_columns)) {
        return true;
    }
    bool ok = before->queue_count == 0 ||
              control_is_locked(control, ROLE_LOADER, before->name, &is_loading, err);
    if (is_loading) {
        error_record(err, ERROR_HELD, "ignore_columns cannot change while a load is running");
        return error_hint(err, "wait for the load to end, or stop it");
    }
    struct arena arena = {0};
    const struct column_list splits = column_splits_of_all(was, &arena);
    for (size_t i = 0; ok && i < splits.count; i++) {
        const struct listed_column *column = &splits.items[i];
        ok = column_list_has(&after->ignored_columns, column->table, column->name) ||
             mark_diverged(control, before->name, column, err);
    }
    arena_free(&arena);
    return ok;
}

bool column_changes_follow(struct control *control, const struct group_state *group, lsn_t lsn,
                           const struct column_change *change, struct error *err)
{
    struct sql *db = control_sql(control);
    if (change->current == NULL) {
        /* One above it is from before the source's LSNs went back. */
        return sql_exec(
            db, "UPDATE mcgparms SET columns_lsn = 0 WHERE mcgname = $1 AND columns_lsn >= $2",
            SQL_ARGS(sql_text(group->name), sql_int(lsn)), err);
    }
    if (!text_equal(group->settings.ignore_columns, change->earlier)) {
        return error_set(err, ERROR_HELD,
                         "ignore_columns was changed while a schema change was being read");
    }
    const struct event event = {group->name,     "setting",       "ignore_columns",
                                change->earlier, change->current, false};
    return sql_exec(
               db, "UPDATE mcgparms SET columns_lsn = $2, earlier_columns = $3 WHERE mcgname = $1",
               SQL_ARGS(sql_text(group->name), sql_int(lsn), sql_text(change->earlier)), err) &&
           sql_exec(db, "UPDATE settings SET value = $2 WHERE name = $1 AND key = 'ignore_columns'",
                    SQL_ARGS(sql_text(group->name), sql_text(change->current)), err) &&
           event_add(control, &event, err, "ignore_columns follows a schema change: %s -> %s",
                     change->earlier, change->current);
}
