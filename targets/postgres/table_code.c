#include "targets/postgres/table_code.h"

#include "targets/postgres/catalog.h"
#include "targets/postgres/sandbox.h"

/* One query, in parts that are each short enough for a literal. */

#define FAMILY PG_FAMILY("(TABLE root)")
#define IS_SANDBOXED PG_IS_LESSER("role")
#define HAS_LESSER_OWNER PG_IS_LESSER("proowner")
#define HAS_LESSER_VIEW_OWNER PG_IS_LESSER("v.relowner")

/* `used` goes from a table or a type to its parts, and from anything to the types and operators
 * that it names. */
static const char used_part[] =
    "WITH RECURSIVE root AS ("
    "  SELECT coalesce(pg_partition_root($1::bigint::oid)::oid, $1::bigint::oid)),"
    " used (catalog, id) AS (SELECT 'pg_class'::regclass::oid, unnest(" FAMILY ")"
    " UNION SELECT step.* FROM used, LATERAL ("
    "  SELECT classid, objid FROM pg_depend WHERE refclassid = catalog AND refobjid = id"
    "   AND deptype IN ('a', 'i') AND (classid = ANY ("
    "    '{pg_attrdef,pg_constraint,pg_statistic_ext}'::regclass[]::oid[])"
    "    OR classid = 'pg_class'::regclass"
    "     AND (SELECT relkind FROM pg_class WHERE oid = objid) IN ('i', 'I'))"
    "  UNION ALL SELECT refclassid, refobjid FROM pg_depend WHERE classid = catalog"
    "   AND objid = id AND refclassid IN ('pg_type'::regclass, 'pg_operator'::regclass)"
    "  UNION ALL SELECT catalog, atttypid FROM pg_type t JOIN pg_attribute"
    "   ON attrelid = typrelid WHERE catalog = 'pg_type'::regclass AND t.oid = id"
    "   AND atttypid >= 16384";

/* A query goes on to the relations and functions that it names. Policies count only under a lesser
 * role's view. A function's body records nothing, so one with our rights leads to every object
 * whose name is in its text. */
static const char view_steps[] =
    " UNION ALL SELECT r.tableoid, r.oid FROM pg_rewrite r JOIN pg_class c ON c.oid = ev_class"
    "  WHERE catalog = c.tableoid AND c.oid = id AND (relkind = 'v' OR id = (TABLE root))"
    " UNION ALL SELECT refclassid, refobjid FROM pg_depend WHERE classid = catalog AND objid = id"
    "  AND (refclassid = 'pg_proc'::regclass AND catalog <> 'pg_attrdef'::regclass"
    "   OR refclassid = 'pg_class'::regclass"
    "    AND catalog = ANY ('{pg_rewrite,pg_proc,pg_policy}'::regclass[]::oid[]))"
    " UNION ALL SELECT catalog, inhrelid FROM pg_inherits"
    "  WHERE catalog = 'pg_class'::regclass AND inhparent = id"
    " UNION ALL SELECT p.tableoid, p.oid FROM pg_rewrite r JOIN pg_class v ON v.oid = ev_class"
    "  JOIN pg_depend ON classid = catalog AND objid = id JOIN pg_policy p ON polrelid = refobjid"
    "  WHERE catalog = r.tableoid AND r.oid = id AND " HAS_LESSER_VIEW_OWNER
    " UNION ALL SELECT kind, object FROM pg_proc f JOIN pg_language l ON l.oid = prolang,"
    "  (SELECT tableoid, oid, proname FROM pg_proc UNION ALL SELECT tableoid, oid, oprname"
    "   FROM pg_operator UNION ALL SELECT tableoid, oid, typname FROM pg_type WHERE typrelid = 0"
    "   UNION ALL SELECT tableoid, oid, relname FROM pg_class) o (kind, object, name)"
    "  WHERE catalog = f.tableoid AND f.oid = id AND lanname NOT IN ('c', 'internal')"
    "  AND NOT " HAS_LESSER_OWNER " AND object >= 16384"
    "  AND CASE WHEN strpos(lower(prosrc), lower(name)) = 0 THEN false WHEN name ~ '\\W' THEN true"
    "   ELSE prosrc ~* ('\\m' || name || '\\M') END";

static const char objects_part[] =
    ") step),"
    " tables AS (SELECT oid AS id, relowner AS owner, relispartition FROM pg_class"
    "  WHERE oid = ANY (ARRAY(SELECT id FROM used WHERE catalog = 'pg_class'::regclass))),"
    " types AS (SELECT oid AS id, typowner AS owner, typdefaultbin FROM pg_type"
    "  WHERE oid = ANY (ARRAY(SELECT id FROM used WHERE catalog = 'pg_type'::regclass))),"
    " expressions (author, use, tree) AS (";

static const char view_expressions[] =
    "SELECT relowner, 'plan', ev_action::text FROM used JOIN pg_rewrite r"
    "  ON catalog = r.tableoid AND r.oid = id JOIN pg_class c ON c.oid = ev_class"
    " UNION ALL SELECT relowner, 'plan', polqual::text FROM used JOIN pg_policy p"
    "  ON catalog = p.tableoid AND p.oid = id JOIN pg_class c ON c.oid = polrelid"
    " UNION ALL SELECT proowner, 'plan', ':funcid ' || id FROM used JOIN pg_proc p"
    "  ON catalog = p.tableoid AND p.oid = id UNION ALL";

/* No dependency on a built-in function is recorded, so the stored expressions are searched. Those
 * of statistics are read through JSON because version 13 lacks them. A NULL function stands for
 * any: the planner may put an operator's negator in its place. The triggers of a group that
 * captures from here are Lockstep's own. */
static const char calls_part[] =
    "  SELECT owner, CASE WHEN relispartition THEN 'plan' ELSE 'row' END, conbin::text"
    "   FROM tables JOIN pg_constraint ON conrelid = id"
    "  UNION ALL SELECT owner, 'row', conbin::text FROM types JOIN pg_constraint ON contypid = id"
    "  UNION ALL SELECT owner, CASE attgenerated WHEN '' THEN 'default' ELSE 'row' END,"
    "   adbin::text FROM tables JOIN pg_attrdef ON adrelid = id"
    "   JOIN pg_attribute ON attrelid = id AND attnum = adnum"
    "  UNION ALL SELECT owner, 'default', typdefaultbin::text FROM types"
    "  UNION ALL SELECT owner, 'plan', concat(indexprs, indpred)"
    "   FROM tables JOIN pg_index ON indrelid = id"
    "  UNION ALL SELECT owner, 'key', partexprs::text"
    "   FROM tables JOIN pg_partitioned_table ON partrelid = id"
    "  UNION ALL SELECT stxowner, 'plan', to_jsonb(s) ->> 'stxexprs'"
    "   FROM tables JOIN pg_statistic_ext s ON stxrelid = id),"
    " calls (author, use, called) AS (SELECT author, use, m[1]::oid"
    "   FROM expressions, regexp_matches(tree, ':(?:op)?funcid (\\d+)', 'g') m"
    "  UNION ALL SELECT owner, 'row', castfunc"
    "   FROM types JOIN pg_cast ON id IN (castsource, casttarget) AND castfunc <> 0"
    "  UNION ALL SELECT owner, 'plan', rngsubdiff::oid"
    "   FROM types JOIN pg_range ON rngtypid = id AND rngsubdiff::oid <> 0"
    "  UNION ALL SELECT oprowner, 'plan', NULL"
    "   FROM used JOIN pg_operator ON catalog = 'pg_operator'::regclass AND oid = id"
    "  UNION ALL SELECT owner, 'row', NULL"
    "   FROM tables JOIN pg_rewrite ON ev_class = id AND ev_enabled IN ('A', 'R')"
    "  UNION ALL SELECT owner, 'row', tgfoid FROM tables JOIN pg_trigger ON tgrelid = id"
    "   AND tgenabled IN ('A', 'R') AND " PG_TRIGGER_FIRES_ITSELF
    "   AND NOT EXISTS (SELECT FROM pg_proc WHERE oid = tgfoid AND tgqual IS NULL"
    "    AND pronamespace::regnamespace::text IN ('lockstep', 'lockstep_source')"
    "    AND NOT " HAS_LESSER_OWNER ")),";

/* A row for each role as which a statement would have to run. Some stable functions run queries or
 * the checks of any domain, so only known ones pass. */
static const char roles_part[] =
    " owner AS (SELECT role FROM (SELECT relowner AS role FROM pg_class"
    "  WHERE oid = (TABLE root)) r WHERE " IS_SANDBOXED ")"
    " SELECT pg_get_userbyid(coalesce((TABLE owner), role))::text, bool_or(use <> 'default'),"
    "  bool_or(use = 'key'), $1::bigint::oid::regclass::text, bool_or(use IN ('plan', 'key'))"
    " FROM calls LEFT JOIN pg_proc p ON p.oid = called, unnest(ARRAY[author, proowner]) role"
    " WHERE (provolatile = 'i' AND proname <> 'satisfies_hash_partition' AND (p.oid < 16384"
    "   OR prolang IN (SELECT oid FROM pg_language WHERE lanname IN ('c', 'internal'))"
    "    AND NOT " HAS_LESSER_OWNER ")"
    "  OR provolatile = 's' AND p.oid < 16384 AND (proname IN ('now', 'age', 'concat',"
    "    'concat_ws', 'date_part', 'date_trunc', 'extract', 'timezone', 'to_char')"
    "   OR EXISTS (SELECT FROM pg_operator WHERE oprcode::oid = p.oid)"
    "   OR EXISTS (SELECT FROM pg_cast WHERE castfunc = p.oid))) IS NOT TRUE"
    " AND " IS_SANDBOXED " GROUP BY 1 ORDER BY 2 DESC, 1";

static bool read_code(struct sql *db, int64_t oid, bool is_view, struct arena *arena,
                      struct pg_table_code *code, struct error *err)
{
    *code = (struct pg_table_code){0};
    const char *query =
        arena_format(arena, "%s%s%s%s%s%s", used_part, is_view ? view_steps : "", objects_part,
                     is_view ? view_expressions : "", calls_part, roles_part);
    struct sql_rows *rows = sql_query(db, query, SQL_ARGS(sql_int(oid)), err);
    bool ok = rows != NULL;
    if (sql_rows_next(rows)) {
        code->default_role = arena_strdup(arena, sql_rows_text(rows, 0));
        code->role = sql_rows_int(rows, 1) != 0 ? code->default_role : NULL;
        code->in_reads = sql_rows_int(rows, 4) != 0;
        code->in_partition_key = sql_rows_int(rows, 2) != 0;
    }
    if (sql_rows_next(rows) && sql_rows_int(rows, 1) != 0) {
        error_record(err, ERROR_FAILED,
                     "%s %s runs code of roles %s and %s, which must not run with each other's "
                     "rights or with those of its owner",
                     is_view ? "materialized view" : "table", sql_rows_text(rows, 3), code->role,
                     sql_rows_text(rows, 0));
        ok = error_hint(err, "give it an owner that is no superuser, or give the code that it "
                             "runs to one role");
    }
    sql_rows_free(rows);
    return ok;
}

bool pg_table_code_read(struct sql *db, int64_t table_oid, struct arena *arena,
                        struct pg_table_code *code, struct error *err)
{
    return read_code(db, table_oid, false, arena, code, err);
}

bool pg_table_code_read_view(struct sql *db, int64_t view_oid, struct arena *arena,
                             struct pg_table_code *code, struct error *err)
{
    return read_code(db, view_oid, true, arena, code, err);
}
