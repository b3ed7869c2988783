/* The reverse group ignores the same columns, so its updates leave the old source's values alone.
 * But an update that is sent as a delete and an insert would erase them. */
#include "ops/switchover/state.h"

#include "message/column_splits.h"

static bool refuse(const struct listed_column *column, const char *cause, struct error *err)
{
    error_record(err, ERROR_INCONSISTENT,
                 "it could erase the old source's values in the ignored column %s.%s, since "
                 "%s as a delete and an insert",
                 column->table, column->name, cause);
    return error_hint(err, "switch over without --reverse");
}

bool reverse_check_columns(const struct group_state *group, struct source *new_source,
                           const struct url *url, struct error *err)
{
    const struct column_list *list = &group->ignored_columns;
    if (list->count == 0) {
        return true;
    }
    if (source_traits(url).splits_updates) {
        return refuse(&list->items[0], "the new source sends some updates", err);
    }
    struct facts schema = {0};
    bool ok = source_describe(new_source, (int)group->settings.lock_timeout_ms, &schema, err);
    const struct column_list splits = column_splits_of_all(list, &schema.arena);
    for (size_t i = 0; ok && i < splits.count; i++) {
        const struct fact *table = facts_find(&schema, "table", "", splits.items[i].table);
        ok = table == NULL || strstr(table->value, "partitioned by") == NULL ||
             refuse(&splits.items[i], "a row that moves to another partition is sent", err);
    }
    facts_free(&schema);
    return ok;
}
