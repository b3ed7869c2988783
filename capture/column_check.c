#include "capture/column_check.h"

#include "base/mem.h"
#include "coordinator/rules/column_order.h"
#include "coordinator/store/group_state.h"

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

static bool says_replaced(const char *reason, const char *column)
{
    char *phrase = mem_format(SOURCE_REPLACED_COLUMN "%s", column);
    bool says = reason != NULL && strstr(reason, phrase) != NULL;
    free(phrase);
    return says;
}

/* Capture stores a reason together with the next fingerprint, so one of the two shows it. */
static bool check_not_replaced(struct source *source, const struct source_state_table *table,
                               const char *column, struct error *err)
{
    struct source_finding finding = {.table = table->name, .earlier = table->fingerprint};
    struct source_audit audit = {.findings = &finding, .count = 1};
    bool ok = source_audit(source, &audit, err);
    if (ok && (says_replaced(table->diverged, column) || says_replaced(finding.reason, column))) {
        error_record(err, ERROR_INPUT,
                     "ignore_columns: in table %s, " SOURCE_REPLACED_COLUMN
                     "%s, so its values may be under another name",
                     table->name, column);
        ok = error_hint(
            err,
            "list each name that the column has had with a question mark after it, as in %s.%s?",
            table->name, column);
    }
    arena_free(&audit.arena);
    return ok;
}

bool column_check_not_replaced(struct site_client site, const struct group_state *group,
                               struct source *source, struct error *err)
{
    const struct column_list *list = &group->ignored_columns;
    if (list->count == 0 ||
        !source_traits_by_identity(group->source_identity).finds_replaced_columns) {
        return true;
    }
    struct group_state *latest = NULL;
    struct source_state state = {0};
    bool ok = site_client_read(site, group->name, &latest, &state, err);
    for (size_t i = 0; ok && i < list->count; i++) {
        const struct source_state_table *table = source_state_table(&state, list->items[i].table);
        ok = table == NULL || list->items[i].may_be_absent ||
             check_not_replaced(source, table, list->items[i].name, err);
    }
    source_state_free(&state);
    group_state_free(latest);
    return ok;
}

bool column_check_order(struct site_client site, const struct group_state *group,
                        struct source *source, bool after_gap, struct error *err)
{
    if (group->ignored_columns.count == 0) {
        return true;
    }
    struct definitions tables = {0};
    struct facts orders = {0};
    bool ok = source_list_tables(source, &tables, err);
    if (ok) {
        column_order_describe(&group->ignored_columns, &tables, &orders);
        const struct note note = {after_gap ? NOTE_COLUMNS_AFTER_GAP : NOTE_COLUMNS, group->name,
                                  group->name, .facts = {orders.items, orders.count}};
        ok = site_client_note(site, &note, err);
    }
    facts_free(&orders);
    arena_free(&tables.arena);
    return ok;
}
