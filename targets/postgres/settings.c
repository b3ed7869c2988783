#include "targets/postgres/settings.h"

#include "base/log.h"
#include "base/text.h"
#include "targets/postgres/attempt.h"

/* A list is stored with its elements quoted as names, and must be given as a literal for each.
 * Read-only is how a switchover fences a source, so it says nothing about the application. */
static const char source_query[] =
    "SELECT rolname::text, name, CASE WHEN name IN ('search_path', 'temp_tablespaces',"
    "   'local_preload_libraries', 'session_preload_libraries')"
    "  THEN ARRAY(SELECT coalesce(replace(m[1], '\"\"', '\"'), m[2])"
    "   FROM regexp_matches(value, '\"((?:[^\"]|\"\")*)\"|([^,\\s]+)', 'g') m)"
    "  ELSE ARRAY[value] END::text"
    " FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase"
    " LEFT JOIN pg_roles r ON r.oid = setrole, unnest(setconfig) entry,"
    " split_part(entry, '=', 1) name, substr(entry, length(name) + 2) value"
    " WHERE datname = current_database() AND name <> 'default_transaction_read_only'"
    " ORDER BY rolname NULLS FIRST, name";

/* The statement for role $1, name $2 and elements $3, unless the target has that setting. A library
 * is loaded first, since one that is missing would refuse every later connection. */
static const char statement_query[] =
    "SELECT concat(CASE WHEN $2 LIKE '%preload\\_libraries' THEN (SELECT string_agg("
    "   format('LOAD %L;', CASE WHEN $2 LIKE 'local%' AND strpos(e, '/') = 0"
    "    THEN '$libdir/plugins/' || e ELSE e END), '')"
    "   FROM unnest($3::text::text[]) e WHERE e <> '') END,"
    "  'ALTER ', 'ROLE ' || quote_ident($1) || ' IN ', format('DATABASE %I SET %I = %s',"
    "  current_database(), $2, (SELECT coalesce(string_agg(quote_literal(e), ', '), '''''')"
    "   FROM unnest($3::text::text[]) e))),"
    " ($2 IN ('role', 'session_authorization') AND coalesce($1 = session_user, true))::int"
    " WHERE NOT EXISTS (SELECT FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase"
    "  LEFT JOIN pg_roles r ON r.oid = setrole, unnest(setconfig) entry"
    "  WHERE datname = current_database() AND rolname::text IS NOT DISTINCT FROM $1"
    "  AND split_part(entry, '=', 1) = $2)";

/* The value may be a secret, so neither it nor the server's words about it are shown. */
static void warn(const char *role, const char *name, const char *why, const char *sqlstate)
{
    log_warning("setting %s of %s%s is not copied to the target: %s%s", name,
                role != NULL ? "role " : "the database", role != NULL ? role : "", why, sqlstate);
}

static const char *cause_of(const char *sqlstate)
{
    if (text_equal(sqlstate, "42501")) {
        return "its user may not set it; SQLSTATE ";
    }
    return text_equal(sqlstate, "42704") ? "it has no such role or setting; SQLSTATE "
                                         : "it refuses the value; SQLSTATE ";
}

static bool carry(struct sql *db, const char *role, const char *name, const char *elements,
                  struct error *err)
{
    struct sql_rows *due = sql_query(
        db, statement_query, SQL_ARGS(sql_text(role), sql_text(name), sql_text(elements)), err);
    bool ok = due != NULL;
    if (ok && sql_rows_next(due)) {
        struct pg_refusal refusal = {0};
        if (sql_rows_int(due, 1) != 0) {
            warn(role, name, "Lockstep's own sessions would become another role", "");
        } else {
            ok = pg_attempt(db, sql_rows_text(due, 0), &refusal, err);
        }
        if (ok && refusal.refused) {
            warn(role, name, cause_of(refusal.sqlstate), refusal.sqlstate);
        }
    }
    sql_rows_free(due);
    return ok;
}

bool pg_settings_carry(struct target *target, struct sql *source, struct error *err)
{
    struct sql_rows *rows = sql_query(source, source_query, NULL, err);
    bool ok = rows != NULL && sql_begin(target->db, SQL_WRITE, err);
    while (ok && sql_rows_next(rows)) {
        const char *role = sql_rows_text(rows, 0);
        const char *name = sql_rows_text(rows, 1);
        ok = object_list_has(&target->ignored, "setting", role != NULL ? role : "", name) ||
             carry(target->db, role, name, sql_rows_text(rows, 2), err);
    }
    sql_rows_free(rows);
    return sql_finish(target->db, ok, err);
}
