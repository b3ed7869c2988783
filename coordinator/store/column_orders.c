#include "coordinator/store/column_orders.h"

#include "base/text.h"
#include "coordinator/rules/column_order.h"
#include "coordinator/store/source_facts.h"

#define SET_AGAIN "set ignore_columns again to the list that it has"

bool column_orders_put(struct control *control, const char *group, const struct fact *order,
                       struct error *err)
{
    return sql_exec(control_sql(control),
                    "INSERT INTO source_facts VALUES ($1, '" FACT_LISTED_ORDER "', '', $2, $3)"
                    " ON CONFLICT (mcgname, kind, parent, name) DO UPDATE SET value = $3",
                    SQL_ARGS(sql_text(group), sql_text(order->name), sql_text(order->value)), err);
}

static bool is_among(const struct facts_change *orders, const char *table)
{
    bool is = false;
    for (size_t i = 0; i < orders->count; i++) {
        is |= text_equal(orders->items[i].name, table);
    }
    return is;
}

/* A new table may be one that has gone, under another name. */
static const char *find_in_new_table(struct facts *stored, const struct facts_change *now,
                                     const struct fact *table)
{
    const char *suspect = NULL;
    for (size_t i = 0; suspect == NULL && i < stored->count; i++) {
        if (!is_among(now, stored->items[i].name)) {
            suspect =
                column_order_find_namesake(stored->items[i].value, table->value, &stored->arena);
        }
    }
    return suspect;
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

static bool refuse_unknown(const char *table, struct error *err)
{
    error_record(err, ERROR_INPUT,
                 "ignore_columns: a listed column of table %s may have been renamed during the gap",
                 table);
    return error_hint(err, "add any new name to the list; if there is none, " SET_AGAIN);
}

bool column_orders_check(struct control *control, const char *group, const struct facts_change *now,
                         bool after_gap, struct error *err)
{
    static const char *const kinds[] = {FACT_LISTED_ORDER};
    struct facts stored = {0};
    bool ok = source_facts_read(control, group, kinds, 1, &stored, err);
    for (size_t i = 0; ok && i < now->count; i++) {
        const struct fact *table = &now->items[i];
        const struct fact *then = facts_find(&stored, FACT_LISTED_ORDER, "", table->name);
        bool has_listed = column_order_has_listed(table->value);
        const char *suspect =
            then != NULL ? column_order_find_suspect(then->value, table->value, &stored.arena)
                         : find_in_new_table(&stored, now, table);
        if (suspect != NULL) {
            ok = refuse(table->name, suspect, err);
        } else if (then == NULL && has_listed) {
            ok = after_gap ? refuse_unknown(table->name, err)
                           : column_orders_put(control, group, table, err);
        }
    }
    facts_free(&stored);
    return ok;
}
