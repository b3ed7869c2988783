#include "capture/column_check.h"

#include "capture/schema_facts.h"
#include "coordinator/store/column_versions.h"

#include <stdlib.h>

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
                   column_list_refuse_key(table->name, table->columns[column].name, err);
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

bool column_check_read_versions(const struct column_list *list, struct source *source,
                                struct facts *versions, struct error *err)
{
    bool ok = true;
    for (const struct listed_column *item = list->items; ok && item < list->items + list->count;
         item++) {
        char *version = NULL;
        ok = source_column_version(source,
                                   arena_format(&versions->arena, "%s.%s", item->table, item->name),
                                   &version, err);
        facts_add(versions, (struct fact){FACT_COLUMN_VERSION, item->table, item->name,
                                          version != NULL ? version : ""});
        free(version);
    }
    return ok;
}

bool column_check_versions(struct site_client site, const struct group_state *group,
                           struct source *source, bool after_gap, struct error *err)
{
    if (group->ignored_columns.count == 0) {
        return true;
    }
    struct facts versions = {0};
    bool ok = column_check_read_versions(&group->ignored_columns, source, &versions, err);
    const struct note note = {after_gap ? NOTE_COLUMNS_AFTER_GAP : NOTE_COLUMNS, group->name,
                              group->name, .facts = {versions.items, versions.count}};
    ok = ok && site_client_note(site, &note, err);
    facts_free(&versions);
    return ok;
}

bool column_check_not_replaced(struct site_client site, const struct group_state *group,
                               struct source *source, struct error *err)
{
    bool is_logged = false;
    return group->ignored_columns.count == 0 ||
           (schema_facts_is_logged(source, &is_logged, err) &&
            (is_logged || column_check_versions(site, group, source, false, err)));
}
