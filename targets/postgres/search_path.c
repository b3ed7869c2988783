#include "targets/postgres/search_path.h"

#include "base/mem.h"
#include "targets/postgres/layout.h"

#include <stdlib.h>

/* The application's path is not known, so it is taken to be the schemas of the database's setting,
 * or else of the usual one, then those of roles in this database, then the function's own. */
#define PINNABLE                                                                                   \
    " SELECT p.oid::regprocedure::text, (SELECT string_agg(quote_ident(nspname), ', '"             \
    "   ORDER BY rank, nspname) FROM (SELECT nspname, min(rank) AS rank FROM ("                    \
    "    SELECT CASE WHEN m[1] = '$user' THEN pg_get_userbyid(p.proowner)::text"                   \
    "      ELSE coalesce(replace(m[1], '\"\"', '\"'), lower(m[2])) END, ARRAY[source, place]"      \
    "    FROM (SELECT substr(entry, length('search_path=') + 1), sign(setrole::bigint)::bigint"    \
    "      FROM pg_db_role_setting s JOIN pg_database d ON d.oid = s.setdatabase,"                 \
    "       unnest(setconfig) entry"                                                               \
    "      WHERE datname = current_database() AND starts_with(entry, 'search_path=')"              \
    "      UNION ALL SELECT reset_val, 2 FROM pg_settings WHERE name = 'search_path'"              \
    "      UNION ALL SELECT p.pronamespace::regnamespace::text, 3) paths (path, source),"          \
    "     regexp_matches(path, '\"((?:[^\"]|\"\")*)\"|([^,\\s]+)', 'g')"                           \
    "      WITH ORDINALITY AS parts (m, place)) listed (name, rank)"                               \
    "   JOIN pg_namespace ON nspname = name GROUP BY nspname) found) || ', pg_temp'"               \
    " FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang"                                      \
    " WHERE l.lanname NOT IN ('c', 'internal') AND p.prokind = 'f' AND p.prosrc <> ''"             \
    "  AND p.oid >= 16384 AND p.pronamespace <> 'lockstep'::regnamespace"                          \
    "  AND pg_has_role(p.proowner, 'USAGE') AND has_schema_privilege(p.pronamespace, 'USAGE')"     \
    "  AND " PATH_ENTRY " IS NULL AND NOT EXISTS (SELECT FROM pg_depend"                           \
    "   WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e')"

#define PATH_ENTRY "(SELECT e FROM unnest(p.proconfig) e WHERE starts_with(e, 'search_path='))"

/* OIDs from 16384 on are those of users' objects. */
static const char table_query[] = PINNABLE " AND p.oid = ANY (ARRAY(" PG_WITH_USED(
    "$1::bigint::oid") " SELECT id FROM used WHERE catalog = 'pg_proc'::regclass)) ORDER BY 1";

static const char inlined_query[] =
    PINNABLE " AND l.lanname = 'sql' AND p.provolatile = 'i' ORDER BY 1";

static const char planned_query[] =
    PINNABLE " AND p.oid IN (SELECT refobjid FROM pg_depend WHERE refclassid = 'pg_proc'::regclass"
             " AND classid = ANY ('{pg_class,pg_constraint,pg_statistic_ext}'::regclass[]))"
             " ORDER BY 1";

/* The row comes first, for others to wait on: two that alter a function at once would fail. */
static bool pin(struct target *target, const char *signature, const char *path, struct error *err)
{
    const struct sql_arg *names = SQL_ARGS(sql_text(target->group), sql_text(signature));
    char *alter = mem_format("ALTER FUNCTION %s SET search_path = %s", signature, path);
    bool ok = sql_exec(target->db,
                       "INSERT INTO lockstep.lockstep_pinned_functions VALUES ($1, $2, '')"
                       " ON CONFLICT (signature) DO UPDATE SET mcgname = $1",
                       names, err) &&
              sql_script(target->db, alter, err) &&
              sql_exec(target->db,
                       "UPDATE lockstep.lockstep_pinned_functions SET setting = " PATH_ENTRY
                       " FROM pg_proc p WHERE mcgname = $1 AND signature = $2"
                       " AND p.oid = $2::regprocedure",
                       names, err);
    free(alter);
    return ok || error_wrap(err, "cannot set the search_path of function %s", signature);
}

static bool pin_all(struct target *target, const char *query, const struct sql_arg *args,
                    struct error *err)
{
    struct sql_rows *rows = sql_query(target->db, query, args, err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        ok = pin(target, sql_rows_text(rows, 0), sql_rows_text(rows, 1), err);
    }
    sql_rows_free(rows);
    return ok;
}

bool pg_search_path_pin(struct target *target, int64_t table_oid, struct error *err)
{
    return pin_all(target, table_query, SQL_ARGS(sql_int(table_oid)), err);
}

bool pg_search_path_pin_inlined(struct target *target, struct error *err)
{
    return pin_all(target, inlined_query, NULL, err);
}

bool pg_search_path_pin_planned(struct target *target, struct error *err)
{
    return pin_all(target, planned_query, NULL, err);
}

/* A function that has since been replaced, or given another path, keeps what it has. A kill leaves
 * rows that say nothing any more, which a repeat deletes. */
bool pg_search_path_release(struct target *target, struct error *err)
{
    const struct sql_arg *group = SQL_ARGS(sql_text(target->group));
    struct sql_rows *rows =
        sql_query(target->db,
                  "SELECT format('ALTER FUNCTION %s RESET search_path', signature), signature"
                  " FROM lockstep.lockstep_pinned_functions JOIN pg_proc p"
                  " ON setting = ANY (proconfig) AND p.oid::regprocedure::text = signature"
                  " WHERE mcgname = $1",
                  group, err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        ok = sql_script(target->db, sql_rows_text(rows, 0), err) ||
             error_wrap(err, "cannot reset the search_path of function %s", sql_rows_text(rows, 1));
    }
    sql_rows_free(rows);
    return ok &&
           sql_exec(target->db, "DELETE FROM lockstep.lockstep_pinned_functions WHERE mcgname = $1",
                    group, err);
}
