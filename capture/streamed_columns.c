#include "capture/streamed_columns.h"

#include "coordinator/rules/column_order.h"
#include "message/carried_definition.h"

bool streamed_columns_are_whole(const struct table *table)
{
    return table_carries_definition(table) ||
           (table->column_count > 0 && type_has_no_schema(table->columns[0].type));
}

/* A column with the name of a listed one, in a table that has no entry. */
static const char *find_namesake(const struct column_list *list, const struct table *table)
{
    if (column_list_has_table(list, table->name)) {
        return NULL;
    }
    for (size_t i = 0; i < table->column_count; i++) {
        for (size_t j = 0; j < list->count; j++) {
            if (column_list_same_name(list, list->items[j].name, table->columns[i].name)) {
                return table->columns[i].name;
            }
        }
    }
    return NULL;
}

bool streamed_columns_check(struct site_client site, const struct group_state *group,
                            const struct table *table, bool is_first_load, struct error *err)
{
    if (!streamed_columns_are_whole(table) || routes_ignore(&group->routes, table->name)) {
        return true;
    }
    const struct column_list *list = &group->ignored_columns;
    struct definition definition = {.table = *table};
    definition.table.column_count -= table_carries_definition(table);
    struct facts orders = {0};
    column_order_describe(list, &(struct definitions){.items = &definition, .count = 1}, &orders);
    const struct note note = {NOTE_COLUMNS_STREAMED, group->name, group->name,
                              .text = is_first_load ? NULL : find_namesake(list, &definition.table),
                              .facts = {orders.items, orders.count}};
    bool ok = orders.count == 0 || site_client_note(site, &note, err);
    facts_free(&orders);
    return ok;
}
