#include "capture/column_check.h"

static bool is_key(const struct column_list *list, const struct definition *definition,
                   size_t column)
{
    const struct table *table = &definition->table;
    bool has_other = false;
    for (size_t i = 0; i < table->column_count; i++) {
        has_other |= !column_list_has(list, table->name, table->columns[i].name);
    }
    bool is_primary = false;
    for (size_t i = 0; i < definition->key_count; i++) {
        is_primary |= definition->key[i] == column;
    }
    return is_primary || !has_other ||
           (definition->locates_row != NULL && definition->locates_row[column]);
}

static bool check_item(const struct column_list *list, const struct listed_column *item,
                       const struct definitions *tables, struct error *err)
{
    for (size_t i = 0; i < tables->count; i++) {
        const struct table *table = &tables->items[i].table;
        size_t column = column_list_find(list, item, table);
        if (column < table->column_count) {
            return !is_key(list, &tables->items[i], column) ||
                   column_list_refuse_key(table->name, item->name, err);
        }
    }
    if (item->may_be_absent) {
        return true;
    }
    error_record(err, ERROR_INPUT, "ignore_columns: the source has no column %s.%s", item->table,
                 item->name);
    return error_hint(err,
                      "check the name and its letter case; a partition goes with its table, and a "
                      "generated column with those that it reads; for a column that is gone or "
                      "still to come, write %s.%s?",
                      item->table, item->name);
}

bool column_check_tables(const struct column_list *list, const struct definitions *tables,
                         struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < list->count; i++) {
        ok = check_item(list, &list->items[i], tables, err);
    }
    return ok;
}

bool column_check_source(const struct column_list *list, struct source *source, struct error *err)
{
    struct definitions tables = {0};
    bool ok = list->count == 0 ||
              (source_list_tables(source, &tables, err) && column_check_tables(list, &tables, err));
    arena_free(&tables.arena);
    return ok;
}
