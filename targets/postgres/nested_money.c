#include "targets/postgres/nested_money.h"

#include "base/text.h"
#include "db/postgres/money.h"
#include "message/money.h"

bool pg_check_nested_money(struct sql *source, struct sql *target, const struct definitions *tables,
                           struct error *err)
{
    struct sql_rows *rows = postgres_list_nested_money(source, err);
    bool ok = rows != NULL;
    bool found = false;
    while (ok && !found && sql_rows_next(rows)) {
        found = definitions_find(tables, sql_rows_text(rows, 0)) != NULL;
    }
    int from = MONEY_PINNED_SCALE;
    int to = MONEY_PINNED_SCALE;
    if (found) {
        ok = postgres_money_scale(source, &from, err) &&
             (sql_dialect(target) == SQL_SQLITE || postgres_money_scale(target, &to, err));
    }
    if (ok && from != to) {
        error_record(
            err, ERROR_INPUT,
            "column %s of table %s has money inside another type, which would change its "
            "amount: the source's lc_monetary has %d digits after the point, the target %d",
            sql_rows_text(rows, 1), sql_rows_text(rows, 0), from, to);
        ok = error_hint(err, "replicate to a PostgreSQL database with the source's lc_monetary, or "
                             "add the table to ignore_tables");
    }
    sql_rows_free(rows);
    return ok;
}

bool pg_check_money_constants(struct sql *source, struct sql *target, struct error *err)
{
    int from = 0;
    int to = 0;
    if (!postgres_money_scale(source, &from, err) || !postgres_money_scale(target, &to, err)) {
        return false;
    }
    if (from != to) {
        error_record(err, ERROR_INPUT,
                     "the schema has constants of type money, which would change their amount: the "
                     "source's lc_monetary has %d digits after the point, the target's %d",
                     from, to);
        return error_hint(err, "give the target database the source's lc_monetary, or create the "
                               "schema there yourself");
    }
    return true;
}
