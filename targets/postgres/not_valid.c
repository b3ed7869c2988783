#include "targets/postgres/not_valid.h"

#include "targets/postgres/layout.h"
#include "targets/postgres/sandbox.h"

#define WITH_USED PG_WITH_USED("$1::bigint::oid")
#define FAMILY PG_FAMILY("$1::bigint::oid")
#define IS_LESSER PG_IS_LESSER("role")

/* An inherited constraint can be dropped only where it was declared. */
#define SUSPENDED                                                                                  \
    WITH_USED                                                                                      \
    ", ancestors (oid) AS (SELECT inhparent FROM pg_inherits WHERE inhrelid = $1::bigint::oid"     \
    "  UNION SELECT inhparent FROM pg_inherits JOIN ancestors ON inhrelid = ancestors.oid),"       \
    " suspended AS (SELECT k.oid, conname, 'TABLE' AS kind, c.oid::regclass::text AS owner,"       \
    "  relowner AS role FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid"                  \
    "  WHERE conrelid = ANY (" FAMILY " || ARRAY(TABLE ancestors))"                                \
    "   AND NOT (connoinherit AND conrelid IN (TABLE ancestors)) AND contype IN ('c', 'n')"        \
    "   AND NOT convalidated AND coninhcount = 0 AND pg_has_role(relowner, 'USAGE')"               \
    " UNION ALL SELECT k.oid, conname, 'DOMAIN', t.oid::regtype::text, typowner"                   \
    "  FROM pg_constraint k JOIN pg_type t ON t.oid = contypid"                                    \
    "  WHERE contypid = ANY (ARRAY(SELECT id FROM used WHERE catalog = 'pg_type'::regclass))"      \
    "   AND NOT convalidated AND pg_has_role(typowner, 'USAGE'))"

/* ALTER DOMAIN takes no lock of its own, and of two at once the second would fail. */
static const char lock_query[] =
    SUSPENDED " SELECT count(pg_advisory_xact_lock(hashtext('lockstep not valid'), key))"
              " FROM (SELECT DISTINCT hashtext(owner) AS key FROM suspended ORDER BY 1) keys";

/* Reading the text of a constant can run the checks of a domain. */
static const char statements_query[] = SUSPENDED
    " SELECT format('ALTER %s %s DROP CONSTRAINT %I', kind, owner, conname),"
    "  CASE WHEN " IS_LESSER " THEN pg_get_userbyid(role)::text END,"
    "  format('ALTER %s %s ADD CONSTRAINT %I %s;', kind, owner, conname,"
    "   pg_get_constraintdef(oid)) ||"
    "  format('COMMENT ON CONSTRAINT %I ON %s %s IS %L;', conname, nullif(kind, 'TABLE'), owner,"
    "   obj_description(oid, 'pg_constraint'))"
    " FROM suspended ORDER BY owner, conname";

static bool take_turn(struct sql *db, int64_t oid, bool patient, int64_t *count, struct error *err)
{
    if (!patient) {
        return sql_query_int(db, lock_query, SQL_ARGS(sql_int(oid)), count, err);
    }
    struct sql_rows *usual = sql_query(db, "SELECT current_setting('lock_timeout')", NULL, err);
    bool ok = usual != NULL && sql_rows_next(usual) &&
              sql_script(db, "SET LOCAL lock_timeout = 0", err) &&
              sql_query_int(db, lock_query, SQL_ARGS(sql_int(oid)), count, err) &&
              sql_exec(db, "SELECT set_config('lock_timeout', $1, true)",
                       SQL_ARGS(sql_text(sql_rows_text(usual, 0))), err);
    sql_rows_free(usual);
    return ok;
}

bool pg_not_valid_suspend(struct sql *db, int64_t table_oid, bool patient, struct buf *restore,
                          struct error *err)
{
    int64_t count = 0;
    if (!take_turn(db, table_oid, patient, &count, err)) {
        return false;
    }
    if (count == 0) {
        return true;
    }
    struct sql_rows *rows = sql_query(db, statements_query, SQL_ARGS(sql_int(table_oid)), err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        ok = sql_script(db, sql_rows_text(rows, 0), err);
        pg_sandbox_add_script(restore, sql_rows_text(rows, 1), 0, sql_rows_text(rows, 2));
    }
    sql_rows_free(rows);
    return ok;
}
