#include "capture/streamed_columns.h"

#include "coordinator/rules/column_order.h"
#include "message/carried_definition.h"

#include <string.h>

bool streamed_columns_are_whole(const struct table *table)
{
    return table_carries_definition(table) ||
           (table->column_count > 0 && type_has_no_schema(table->columns[0].type));
}

static void note_first_load(struct streamed_columns *columns, const struct column_list *list,
                            const struct table *table)
{
    columns->is_in_first_load = true;
    for (const struct listed_column *item = list->items; item < list->items + list->count; item++) {
        if (column_list_same_name(list, item->table, table->name) ||
            column_list_find(list, item, table) < table->column_count) {
            map_put(&columns->loaded, item->table, strlen(item->table), columns);
        }
    }
}

/* With no list, a note that is lost only makes its table look new once there is one. */
bool streamed_columns_check(struct streamed_columns *columns, struct site_client site,
                            const struct group_state *group, const struct table *table,
                            bool is_first_load, struct error *err)
{
    const struct column_list *list = &group->ignored_columns;
    if (!streamed_columns_are_whole(table) || routes_ignore(&group->routes, table->name)) {
        return true;
    }
    if (is_first_load && list->count > 0) {
        note_first_load(columns, list, table);
    }
    struct table bare = *table;
    bare.column_count -= table_carries_definition(table);
    struct facts orders = {0};
    column_order_describe_streamed(list, &bare, &orders);
    const struct note note = {NOTE_COLUMNS_STREAMED, group->name, group->name,
                              .facts = {orders.items, orders.count},
                              .is_loaded = !is_first_load && list->count > 0};
    bool ok = site_client_note(site, &note, err) || list->count == 0;
    facts_free(&orders);
    return ok;
}

bool streamed_columns_commit(struct streamed_columns *columns, const struct group_state *group,
                             struct error *err)
{
    const struct column_list *list = &group->ignored_columns;
    for (size_t i = 0; columns->is_in_first_load && i < list->count; i++) {
        const struct listed_column *item = &list->items[i];
        if (!item->may_be_absent && !routes_ignore(&group->routes, item->table) &&
            map_get(&columns->loaded, item->table, strlen(item->table)) == NULL) {
            error_record(err, ERROR_INPUT,
                         "ignore_columns: the first load has no row for %s.%s, whose table may go "
                         "by another name",
                         item->table, item->name);
            return error_hint(err, "list it as the stream names it; if it is empty, write %s.%s?",
                              item->table, item->name);
        }
    }
    columns->is_in_first_load = false;
    return true;
}
