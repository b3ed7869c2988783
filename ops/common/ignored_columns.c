#include "ops/common/ignored_columns.h"

#include "base/text.h"
#include "capture/column_check.h"
#include "capture/source_setup.h"
#include "coordinator/rules/column_order.h"
#include "coordinator/rules/ignored_columns.h"
#include "coordinator/store/column_orders.h"
#include "coordinator/store/column_versions.h"
#include "db/portable.h"

enum {
    TIMEOUT_MS = 1000
};

static bool has_entry(const struct column_list *list, const struct listed_column *entry)
{
    bool has = false;
    for (const struct listed_column *item = list->items; item < list->items + list->count; item++) {
        has |= text_equal(item->table, entry->table) && text_equal(item->name, entry->name) &&
               item->may_be_absent == entry->may_be_absent;
    }
    return has;
}

/* A change to the list vouches only for the entries that are new. The same list does for all. */
static bool store_versions(struct control *control, const struct group_state *group,
                           const struct column_list *list, struct source *source, struct error *err)
{
    struct facts versions = {0};
    bool is_same = column_list_equal(list, &group->ignored_columns);
    bool ok = column_check_read_versions(list, source, &versions, err);
    for (size_t i = 0; ok && i < list->count; i++) {
        ok = (!is_same && has_entry(&group->ignored_columns, &list->items[i])) ||
             column_versions_put(control, group->name, &versions.items[i], err);
    }
    facts_free(&versions);
    return ok;
}

static bool check_at_source(struct control *control, const struct group_state *group,
                            const struct column_list *list, struct error *err)
{
    struct source *source = source_setup_open_briefly(control, group, TIMEOUT_MS, err);
    struct definitions tables = {0};
    bool ok =
        source != NULL
            ? source_list_tables(source, &tables, err) && column_check_tables(list, &tables, err) &&
                  store_versions(control, group, list, source, err)
            : group->source_identity == NULL || error_wrap(err, "ignore_columns cannot be checked");
    arena_free(&tables.arena);
    source_free(source);
    return ok;
}

static bool is_in_key(const struct portable_table *table, const struct portable_column *column)
{
    const struct portable_index *key = portable_primary_key(table);
    bool is_in = false;
    for (size_t i = 0; key != NULL && i < key->part_count; i++) {
        is_in |= key->parts[i].column == column;
    }
    return is_in;
}

static bool check_in_schema(const struct portable_schema *schema, const struct listed_column *item,
                            struct error *err)
{
    const struct column_list any_case = {.fold_case = true};
    for (const struct portable_table *table = schema->tables; table != NULL; table = table->next) {
        for (size_t i = 0; i < table->column_count; i++) {
            if (column_list_matches(&any_case, item, table->name, table->columns[i].name)) {
                return !is_in_key(table, &table->columns[i]) ||
                       column_list_refuse_key(table->name, table->columns[i].name, err);
            }
        }
    }
    if (item->may_be_absent) {
        return true;
    }
    error_record(err, ERROR_INPUT, "ignore_columns: the target has no column %s.%s", item->table,
                 item->name);
    return error_hint(err, "check the name; if only the input has it, write %s.%s?", item->table,
                      item->name);
}

/* A stream shows nothing of a table that is empty, so the target's tell which ones are known. */
static bool accept_tables(struct control *control, const char *group,
                          const struct column_list *list, const struct portable_table *tables,
                          struct error *err)
{
    struct facts orders = {0};
    for (const struct portable_table *table = tables; table != NULL; table = table->next) {
        struct column *columns =
            arena_alloc(&orders.arena, table->column_count + 1, sizeof *columns);
        for (size_t i = 0; i < table->column_count; i++) {
            columns[i].name = table->columns[i].name;
        }
        column_order_describe_streamed(
            list, &(struct table){table->name, columns, .column_count = table->column_count},
            &orders);
    }
    bool ok = column_orders_accept(control, group, &orders, err);
    facts_free(&orders);
    return ok;
}

/* Input to `put` has no catalog. The target's stands in, once it can be read and has tables. */
static bool check_at_target(struct control *control, const struct group_state *group,
                            const struct column_list *list, struct error *err)
{
    struct error unasked;
    struct url url = {0};
    struct portable_schema schema = {0};
    struct sql *db = control_resolve(control, group->target, &url, &unasked)
                         ? portable_open(&url, TIMEOUT_MS, &unasked)
                         : NULL;
    bool is_read =
        db != NULL && sql_begin(db, SQL_READ, &unasked) && portable_read(db, &schema, &unasked);
    bool ok = true;
    for (size_t i = 0; ok && is_read && schema.tables != NULL && i < list->count; i++) {
        ok = check_in_schema(&schema, &list->items[i], err);
    }
    sql_close(db);
    if (ok &&
        (group->ignored_columns.count == 0 || column_list_equal(list, &group->ignored_columns))) {
        ok = accept_tables(control, group->name, list, is_read ? schema.tables : NULL, err);
    }
    portable_free(&schema);
    url_free(&url);
    return ok;
}

bool ignored_columns_check(struct control *control, const struct group_state *group,
                           const char *source, const char *text, struct error *err)
{
    struct group_state with_source = *group;
    with_source.source = source;
    struct arena arena = {0};
    struct column_list list = {.fold_case = group->routes.fold_case};
    bool has_catalog = source != NULL && !source_state_only_streams(control, &with_source);
    bool ok = ignored_columns_parse(text, &arena, &list, err) &&
              (list.count == 0 || (has_catalog ? check_at_source : check_at_target)(
                                      control, &with_source, &list, err));
    arena_free(&arena);
    return ok;
}
