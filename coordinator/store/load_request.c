#include "coordinator/store/load_request.h"

#include <string.h>

bool load_request_read(struct control *control, const char *group, struct arena *arena,
                       struct load_request *request, struct error *err)
{
    *request = (struct load_request){0};
    struct sql_rows *rows = sql_query(control_sql(control),
                                      "SELECT table_name, may_replace, coalesce(armed_at, -1) FROM "
                                      "load_orders WHERE mcgname = $1",
                                      SQL_ARGS(sql_text(group)), err);
    request->items = arena_alloc(arena, sql_rows_count(rows), sizeof *request->items);
    while (sql_rows_next(rows)) {
        request->items[request->count++] = (struct requested_table){
            .table = arena_strdup(arena, sql_rows_text(rows, 0)),
            .replace = sql_rows_int(rows, 1) != 0,
            .armed_at = sql_rows_int(rows, 2),
        };
    }
    return sql_rows_end(rows);
}

const struct requested_table *load_request_find(const struct load_request *request,
                                                const char *table)
{
    for (size_t i = 0; i < request->count; i++) {
        if (strcmp(request->items[i].table, table) == 0) {
            return &request->items[i];
        }
    }
    return NULL;
}

bool load_request_write(struct control *control, const char *group,
                        const struct load_request *request, struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    bool ok = load_request_delete(control, group, NULL, err);
    for (size_t i = 0; ok && i < request->count; i++) {
        const struct requested_table *requested = &request->items[i];
        bool armed = requested->armed_at != LOAD_REQUEST_NOT_ARMED;
        ok = sql_exec(control_sql(control),
                      "INSERT INTO load_orders (mcgname, table_name, may_replace, armed_at)"
                      " VALUES ($1, $2, $3, $4)",
                      SQL_ARGS(sql_text(group), sql_text(requested->table),
                               sql_int(requested->replace),
                               armed ? sql_int(requested->armed_at) : sql_null()),
                      err);
    }
    return control_finish(control, ok, false, err);
}

bool load_request_delete(struct control *control, const char *group, const char *table,
                         struct error *err)
{
    return sql_exec(control_sql(control),
                    table != NULL
                        ? "DELETE FROM load_orders WHERE mcgname = $1 AND table_name = $2"
                        : "DELETE FROM load_orders WHERE mcgname = $1 AND CAST($2 AS TEXT) IS NULL",
                    SQL_ARGS(sql_text(group), sql_text(table)), err);
}
