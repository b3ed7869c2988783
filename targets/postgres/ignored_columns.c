#include "targets/ignored_columns.h"

#include "base/log.h"
#include "db/postgres.h"
#include "targets/backend.h"

#include <stdlib.h>

/* For the table $1 and then each of its partitions, the statement that column $2 needs. A default
 * that calls a function is taken to give each row a value of its own. Printing one would need a
 * lock, so its stored form is searched. */
static const char relax_query[] =
    "SELECT format('ALTER TABLE %s%s ALTER %I DROP NOT NULL%s',"
    "  CASE WHEN relkind = 'r' THEN 'ONLY ' END, c.oid::regclass, attname,"
    "  CASE WHEN collides THEN format(', ALTER %I DROP DEFAULT', attname) END)"
    " FROM (SELECT $1::int8::oid, 0 UNION SELECT relid::oid, level"
    "  FROM pg_partition_tree($1::int8::oid)) AS tree(id, level)"
    " JOIN pg_class c ON c.oid = id AND relkind IN ('r', 'p')"
    " JOIN pg_attribute a ON attrelid = id AND attname = $2 AND NOT attisdropped"
    "  AND attidentity = '' AND attgenerated = '',"
    " LATERAL (SELECT EXISTS (SELECT FROM pg_attrdef WHERE adrelid = id AND adnum = attnum"
    "   AND NOT EXISTS (SELECT FROM regexp_matches(adbin::text, ':funcid (\\d+)', 'g') f(id)"
    "    JOIN pg_proc p ON p.oid = f.id[1]::oid WHERE provolatile = 'v'))"
    "  AND EXISTS (SELECT FROM pg_index WHERE indrelid = id AND (indisunique OR indisexclusion)"
    "   AND (attnum = ANY (indkey) OR indexprs::text ~ (':varattno ' || attnum || ' '))))"
    "  AS d(collides)"
    " WHERE collides OR (attnotnull AND NOT atthasdef) ORDER BY level";

/* A default that is no constant gives values that cannot be told from the source's own. */
static const char probe_query[] =
    "SELECT format('SELECT 1 FROM %s%s WHERE %I::text IS DISTINCT FROM (%s)::text"
    " AND %3$I IS NOT NULL LIMIT 1', CASE WHEN relkind = 'r' THEN 'ONLY ' END, c.oid::regclass,"
    "  attname, coalesce((SELECT pg_get_expr(adbin, 0) || '::' || format_type(atttypid, atttypmod)"
    "   FROM pg_attrdef WHERE adrelid = c.oid AND adnum = attnum"
    "   AND adbin::text LIKE '{CONST %'), 'NULL'))"
    " FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attname = $2 AND NOT attisdropped"
    " WHERE c.oid = $1::int8::oid AND attgenerated = ''";

static struct sql_rows *ask(struct target *target, const char *query, const char *table,
                            const char *column, struct error *err)
{
    int64_t oid = 0;
    char *quoted = NULL;
    bool ok = postgres_find_table(target->db, table, &oid, &quoted, err);
    free(quoted);
    return ok ? sql_query(target->db, query, SQL_ARGS(sql_int(oid), sql_text(column)), err) : NULL;
}

static bool relax(struct target *target, const char *table, const char *column, struct error *err)
{
    struct sql_rows *statements = ask(target, relax_query, table, column, err);
    if (statements != NULL && sql_rows_count(statements) > 0) {
        log_info("column %s of table %s is ignored, so it may be NULL at the target", column,
                 table);
    }
    return sql_run_rows(target->db, statements, err);
}

static bool has_values(struct target *target, const char *table, const char *column, bool *has,
                       struct error *err)
{
    struct sql_rows *probe = ask(target, probe_query, table, column, err);
    bool ok =
        probe != NULL && (!sql_rows_next(probe) ||
                          sql_query_bool(target->db, sql_rows_text(probe, 0), NULL, has, err));
    sql_rows_free(probe);
    return ok;
}

const struct ignored_column_ops postgres_ignored_column_ops = {relax, has_values};
