#include "coordinator/store/column_orders.h"

#include "base/text.h"
#include "coordinator/rules/column_order.h"
#include "coordinator/store/source_facts.h"

#include <stdlib.h>

#define SET_AGAIN "set ignore_columns again to the list that it has"
#define FACT_REFUSED_ORDER "refused_order"
#define FACT_ACCEPTED_ORDER "accepted_order"
#define OR_REPLACE " ON CONFLICT (mcgname, kind, parent, name) DO UPDATE SET value = excluded.value"

static bool put(struct control *control, const char *group, const char *kind,
                const struct fact *order, struct error *err)
{
    return sql_exec(
        control_sql(control), "INSERT INTO source_facts VALUES ($1, $2, '', $3, $4)" OR_REPLACE,
        SQL_ARGS(sql_text(group), sql_text(kind), sql_text(order->name), sql_text(order->value)),
        err);
}

static bool refuse(const char *table, const char *column, struct error *err)
{
    error_record(
        err, ERROR_INPUT,
        "ignore_columns: the source's schema has changed unseen, and column %s of table %s "
        "may have the values of a listed one",
        column, table);
    return error_hint(err, "if it has, add %s.%s to the list; if not, " SET_AGAIN, table, column);
}

static bool get(struct control *control, const char *group, const char *kind, const char *table,
                char **order, struct error *err)
{
    return sql_query_text(control_sql(control),
                          "SELECT value FROM source_facts"
                          " WHERE mcgname = $1 AND kind = $2 AND parent = '' AND name = $3",
                          SQL_ARGS(sql_text(group), sql_text(kind), sql_text(table)), order, err);
}

static bool refuse_table(const char *table, struct error *err)
{
    error_record(err, ERROR_INPUT,
                 "ignore_columns: table %s is new or has other columns, and may be a listed one "
                 "under a new name",
                 table);
    return error_hint(err, "if it is, list its columns under that name too; if not, " SET_AGAIN);
}

static bool judge_streamed(struct control *control, const char *group, const char *then,
                           const struct fact *now, struct error *err)
{
    struct arena arena = {0};
    char *accepted = NULL;
    const char *suspect = column_order_find_suspect(then, now->value, &arena);
    bool ok =
        (suspect == NULL && !column_order_may_be_another(then, now->value, &arena)) ||
        (get(control, group, FACT_ACCEPTED_ORDER, now->name, &accepted, err) &&
         (text_equal(accepted, now->value) ||
          (put(control, group, FACT_REFUSED_ORDER, now, err) &&
           (suspect != NULL ? refuse(now->name, suspect, err) : refuse_table(now->name, err)))));
    free(accepted);
    arena_free(&arena);
    return ok;
}

bool column_orders_follow(struct control *control, const char *group, const struct fact *now,
                          bool is_judged, struct error *err)
{
    char *then = NULL;
    bool ok = get(control, group, FACT_LISTED_ORDER, now->name, &then, err);
    if (ok && !text_equal(then, now->value)) {
        ok = (!is_judged || judge_streamed(control, group, then != NULL ? then : "", now, err)) &&
             put(control, group, FACT_LISTED_ORDER, now, err);
    }
    free(then);
    return ok;
}

bool column_orders_accept(struct control *control, const char *group, const struct facts *orders,
                          struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < orders->count; i++) {
        ok = put(control, group, FACT_ACCEPTED_ORDER, &orders->items[i], err);
    }
    return ok &&
           sql_exec(control_sql(control),
                    "INSERT INTO source_facts SELECT mcgname, '" FACT_ACCEPTED_ORDER "', parent,"
                    " name, value FROM source_facts"
                    " WHERE mcgname = $1 AND kind = '" FACT_REFUSED_ORDER "'" OR_REPLACE,
                    SQL_ARGS(sql_text(group)), err);
}
