#include "db/postgres/money.h"

#include "db/postgres.h"
#include "message/money.h"

/* The catalog comes first because a load may set it after this session has begun. */
static const char use_own_locale[] =
    "SELECT set_config('lc_monetary', coalesce((SELECT substr(item, length('lc_monetary=') + 1)"
    "  FROM pg_db_role_setting, unnest(setconfig) item WHERE starts_with(item, 'lc_monetary=')"
    "  AND setrole = 0"
    "  AND setdatabase = (SELECT oid FROM pg_database WHERE datname = current_database())),"
    " reset_val), false) FROM pg_settings WHERE name = 'lc_monetary'";

bool postgres_money_scale(struct sql *db, int *scale, struct error *err)
{
    int64_t digits = 0;
    bool ok = sql_script(db, use_own_locale, err) &&
              sql_query_int(db, "SELECT scale('0'::money::numeric)", NULL, &digits, err) &&
              sql_script(db, "SET lc_monetary = 'C'", err);
    *scale = (int)digits;
    return ok || error_wrap(err, "reading lc_monetary");
}

/* `holders` climbs from money to every type that holds it. Domains over money, and over its array,
 * are not nested. */
static struct sql_rows *list_nested_money(struct sql *db, struct error *err)
{
    return sql_query(
        db,
        "WITH RECURSIVE wraps (inner_type, outer_type, nests) AS MATERIALIZED ("
        "  SELECT typbasetype, oid, false FROM pg_type WHERE typtype = 'd'"
        "  UNION ALL SELECT typelem, oid, typelem <> 'money'::regtype FROM pg_type"
        "   WHERE typelem <> 0"
        "  UNION ALL SELECT rngsubtype, rngtypid, true FROM pg_range"
        "  UNION ALL SELECT rngsubtype, (to_jsonb(r) ->> 'rngmultitypid')::oid, true"
        "   FROM pg_range r"
        "  UNION ALL SELECT atttypid, reltype, true FROM pg_attribute"
        "   JOIN pg_class c ON c.oid = attrelid WHERE attnum > 0),"
        " holders (id, nested) AS (SELECT 'money'::regtype::oid, false"
        "  UNION SELECT outer_type, nested OR nests FROM holders JOIN wraps ON inner_type = id)"
        " SELECT " POSTGRES_TABLE_NAME ", attname::text FROM holders"
        " JOIN pg_attribute ON atttypid = id AND attgenerated = ''"
        " JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = c.relnamespace"
        " WHERE nested AND c.relkind IN ('r', 'p') ORDER BY 1, 2",
        NULL, err);
}

bool postgres_check_nested_money(struct sql *source, struct sql *target,
                                 const struct definitions *tables, struct error *err)
{
    struct sql_rows *rows = list_nested_money(source, err);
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

bool postgres_check_money_constants(struct sql *source, struct sql *target, struct error *err)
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
