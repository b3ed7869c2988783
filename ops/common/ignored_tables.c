#include "ops/common/ignored_tables.h"

#include "base/text.h"
#include "capture/source_setup.h"
#include "coordinator/rules/table_list.h"
#include "message/glob.h"

enum {
    SOURCE_TIMEOUT_MS = 1000
};

bool ignored_tables_check_entry(const struct routes *routes, const char *entry,
                                const struct definitions *tables, struct error *err)
{
    const struct route route = {entry, ROUTE_IGNORED};
    const struct routes alone = {&route, 1, NULL, routes->fold_case};
    const struct routes any_case = {&route, 1, NULL, true};
    for (size_t i = 0; i < tables->count; i++) {
        if (routes_match(&alone, tables->items[i].table.name)) {
            return true;
        }
    }
    for (size_t i = 0; i < tables->count; i++) {
        const struct table *table = &tables->items[i].table;
        const char *column = routes_named_column(&any_case, &route, table);
        if (column != NULL) {
            return routes_refuse_column(&route, table, column, err);
        }
        if (routes_match(&any_case, table->name)) {
            error_record(err, ERROR_INPUT, "ignore_tables: %s does not match table %s", entry,
                         table->name);
            return error_hint(err, "write it in the table's letter case");
        }
    }
    if (glob_has_wildcard(entry)) {
        return true;
    }
    error_record(err, ERROR_INPUT, "ignore_tables: the source has no table %s", entry);
    return error_hint(err, "check the name; a partition goes with its table; for a table that is "
                           "still to come, write a glob such as NAME*");
}

static bool list_tables(struct control *control, const struct group_state *group, const char *url,
                        struct definitions *tables)
{
    struct group_state with_source = *group;
    with_source.source = url;
    struct error unasked;
    struct source *source =
        source_setup_open_briefly(control, &with_source, SOURCE_TIMEOUT_MS, &unasked);
    bool listed = source != NULL && source_list_tables(source, tables, &unasked);
    source_free(source);
    return listed;
}

bool ignored_tables_check(struct control *control, const struct group_state *group,
                          const char *source, const char *list, const char *earlier,
                          struct error *err)
{
    if (source == NULL || list == NULL || text_equal(list, "none")) {
        return true;
    }
    struct definitions tables = {0};
    struct table_list entries = {0};
    struct table_list known = {0};
    bool ok = table_list_parse(list, &tables.arena, &entries, err) &&
              (earlier == NULL || table_list_parse(earlier, &tables.arena, &known, err));
    bool listed = ok && list_tables(control, group, source, &tables);
    for (size_t i = 0; ok && listed && i < entries.count; i++) {
        ok = text_is_among(entries.names[i], known.names, known.count) ||
             ignored_tables_check_entry(&group->routes, entries.names[i], &tables, err);
    }
    arena_free(&tables.arena);
    return ok;
}

bool ignored_tables_check_claim(const struct routes *routes, const char *pattern, struct error *err)
{
    const struct route claim = {pattern, 0};
    const struct routes alone = {&claim, 1, NULL, routes->fold_case};
    for (size_t i = 0; i < routes->count; i++) {
        const struct route *route = &routes->items[i];
        bool same = glob_has_wildcard(pattern) ? text_equal(pattern, route->pattern)
                                               : routes_match(&alone, route->pattern);
        if (same && route->queue == ROUTE_IGNORED) {
            error_record(err, ERROR_INPUT,
                         "%s is in ignore_tables, which overrides a queue's tables", pattern);
            return error_hint(err, "take it out of that list first");
        }
    }
    return true;
}
