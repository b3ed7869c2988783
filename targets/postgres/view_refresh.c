#include "targets/postgres/view_refresh.h"

#include "base/crash.h"
#include "message/sample.h"
#include "targets/postgres/sandbox.h"
#include "targets/postgres/schema_loan.h"
#include "targets/postgres/table_code.h"

/* A view's query has to run as it would for the application: with its search path, its time zone
 * and its planner, and not with those that our session has set. */
#define AS_THE_APPLICATION                                                                         \
    "SELECT pg_catalog.set_config(name, reset_val, true) FROM pg_settings"                         \
    " WHERE source = 'session' AND context = 'user'"                                               \
    " AND name !~ 'timeout|transaction|^(client_|synchronous_|application_)';"

#define OUR_VIEWS " FROM pg_class WHERE relkind = 'm' AND NOT " PG_IS_LESSER("relowner")

/* The schema of view $1, and the scripts that give the view to role $2 and take it back. Each
 * change of owner merges the role's grants into the owner's, so they are made again. */
static const char owner_query[] =
    "SELECT nspname::text, format('ALTER MATERIALIZED VIEW %s OWNER TO %I', $1::text, $2::text),"
    " format('SET LOCAL search_path = pg_catalog;"
    "  SELECT lockstep.refuse(''insufficient_privilege'', ''that code has renamed it'')"
    "  WHERE %1$L::regclass <> %2$L::oid; ALTER MATERIALIZED VIEW %1$s OWNER TO %3$s;',"
    "  $1, c.oid, relowner::regrole) ||"
    " (SELECT coalesce(string_agg(format('GRANT %s %s ON %s TO %I %s;', privilege_type, name, $1,"
    "   $2, CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END), ''), '')"
    "  FROM (SELECT NULL, relacl UNION ALL SELECT format('(%I)', attname), attacl"
    "   FROM pg_attribute WHERE attrelid = c.oid) a (name, acl), aclexplode(acl)"
    "  WHERE grantee = quote_ident($2)::regrole)"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = $1::regclass";

/* A policy must fail the refresh, not hide rows from the role. */
static bool refresh_as(struct sql *db, const char *view, const char *role, const char *script,
                       struct arena *arena, struct error *err)
{
    struct sql_rows *row =
        sql_query(db, owner_query, SQL_ARGS(sql_text(view), sql_text(role)), err);
    struct pg_refusal refusal = {0};
    bool ok = sql_rows_next(row) &&
              pg_attempt_with_loan(db, &(struct pg_schema_loan){role, sql_rows_text(row, 0), -1},
                                   sql_rows_text(row, 1), &refusal, err);
    if (ok && refusal.refused) {
        *err = refusal.error;
    }
    ok = ok && !refusal.refused &&
         sql_script(db,
                    arena_format(arena, AS_THE_APPLICATION "SET LOCAL row_security = off; %s%s",
                                 script, sql_rows_text(row, 2)),
                    err);
    sql_rows_free(row);
    return ok || error_wrap(err, "as role %s, whose code it runs", role);
}

/* The query may have left a temporary type, which would take the place of another of its name. */
static bool refresh(struct sql *db, const char *view, bool with_data, const char *role,
                    struct arena *arena, struct error *err)
{
    const char *script =
        arena_format(arena, "REFRESH MATERIALIZED VIEW %s %s; ANALYZE %s; DISCARD TEMP;", view,
                     with_data ? "WITH DATA" : "WITH NO DATA", view);
    return role != NULL ? refresh_as(db, view, role, script, arena, err)
                        : sql_script(db, arena_format(arena, AS_THE_APPLICATION "%s", script), err);
}

/* The code is looked for only now, since that of an earlier view may have changed it. */
bool pg_view_refresh(struct sql *db, const char *view, bool with_data, struct error *err)
{
    struct arena arena = {0};
    struct pg_table_code code = {0};
    int64_t oid = 0;
    bool ok = sql_query_int(db, "SELECT oid::int8" OUR_VIEWS " AND oid = $1::text::regclass",
                            SQL_ARGS(sql_text(view)), &oid, err) &&
              (oid == 0 || pg_table_code_read_view(db, oid, &arena, &code, err)) &&
              sql_begin(db, SQL_WRITE, err) &&
              sql_finish(db, refresh(db, view, with_data, code.role, &arena, err), err) &&
              CRASH_POINT("failover.view_refreshed");
    arena_free(&arena);
    if (!ok && !error_is_transient(err)) {
        error_record_hint(err, "fix it at the target, or add view:NAME to ignore_objects");
    }
    return ok || error_wrap(err, "refreshing materialized view %s", view);
}

/* Of the relations that the view names itself. */
static bool check_may_read(struct sql *db, const char *view, const char *role, struct error *err)
{
    struct sql_rows *row = sql_query(
        db,
        "SELECT c.oid::regclass::text, quote_ident($2) FROM pg_rewrite r JOIN pg_depend"
        " ON classid = r.tableoid AND objid = r.oid AND refobjid <> ev_class"
        " JOIN pg_class c ON refclassid = c.tableoid AND c.oid = refobjid"
        " WHERE ev_class = $1::text::regclass AND relkind IN ('r', 'p', 'v', 'm', 'f')"
        " AND NOT CASE refobjsubid WHEN 0 THEN has_any_column_privilege($2::name, c.oid, 'SELECT')"
        "  ELSE has_column_privilege($2::name, c.oid, refobjsubid::int2, 'SELECT') END ORDER BY 1",
        SQL_ARGS(sql_text(view), sql_text(role)), err);
    bool may_read = !sql_rows_next(row);
    if (!may_read) {
        error_record(err, ERROR_FAILED,
                     "materialized view %s runs code of role %s, which may not read %s", view, role,
                     sql_rows_text(row, 0));
        error_record_hint(err, "at the source and at the target, run: GRANT SELECT ON %s TO %s;",
                          sql_rows_text(row, 0), sql_rows_text(row, 1));
    }
    return sql_rows_end(row) && may_read;
}

bool pg_view_refresh_check(struct sql *db, const struct facts *samples, struct error *err)
{
    struct sql_rows *rows =
        sql_query(db, "SELECT oid::regclass::text, oid::int8" OUR_VIEWS, NULL, err);
    struct arena arena = {0};
    struct pg_table_code code;
    bool ok = true;
    while (ok && sql_rows_next(rows)) {
        const char *view = sql_rows_text(rows, 0);
        ok = facts_find(samples, FACT_POPULATED, "", view) == NULL ||
             (pg_table_code_read_view(db, sql_rows_int(rows, 1), &arena, &code, err) &&
              (code.role == NULL || check_may_read(db, view, code.role, err)));
    }
    arena_free(&arena);
    return sql_rows_end(rows) && ok;
}
