/* The portable schema of a PostgreSQL database. */
#include "db/portable_dialect.h"

#include "base/text.h"
#include "db/postgres.h"
#include "db/postgres/money.h"
#include "message/money.h"

#define IN_USERS_SCHEMA                                                                            \
    "n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', 'lockstep', "                 \
    "'lockstep_source')"

#define WITH_TABLES                                                                                \
    "WITH RECURSIVE t AS MATERIALIZED (SELECT c.oid, " POSTGRES_TABLE_NAME " AS name,"             \
    "  n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"                    \
    " WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND " IN_USERS_SCHEMA ")"

/* `obstacle` is what keeps an index from being portable. A partition's own counts under its root.
 */
#define WITH_INDEXES                                                                               \
    WITH_TABLES                                                                                    \
    ", i AS (SELECT t.name AS owner, x.*,"                                                         \
    " concat(nullif(t.nspname, 'public') || '.', c.relname) AS name,"                              \
    " CASE WHEN x.indrelid <> t.oid THEN 'only a partition has it'"                                \
    "  WHEN x.indisexclusion THEN 'it is an exclusion constraint'"                                 \
    "  WHEN x.indpred IS NOT NULL THEN 'it is partial'"                                            \
    "  WHEN x.indexprs IS NOT NULL THEN 'it has an expression'"                                    \
    "  WHEN m.amname NOT IN ('btree', 'hash') THEN 'it uses ' || m.amname"                         \
    "  WHEN EXISTS (SELECT FROM pg_attribute WHERE attrelid = t.oid AND attgenerated <> ''"        \
    "   AND attnum = ANY (x.indkey[0:x.indnkeyatts - 1])) THEN 'it has a generated column'"        \
    "  END AS obstacle"                                                                            \
    " FROM pg_index x JOIN pg_class c ON c.oid = x.indexrelid JOIN pg_am m ON m.oid = c.relam"     \
    " JOIN t ON t.oid = coalesce(pg_partition_root(x.indrelid), x.indrelid)"                       \
    " WHERE x.indisvalid AND NOT c.relispartition)"

/* `domains` steps from each domain down to the type beneath it. A column has a sequence if it is an
 * identity, or if its default is the next value and nothing more. */
static const char columns_query[] = WITH_TABLES
    ", domains (id, base, modifier, not_null) AS ("
    "  SELECT oid, typbasetype, typtypmod, typnotnull FROM pg_type WHERE typtype = 'd' UNION ALL"
    "  SELECT id, typbasetype, typtypmod, not_null OR typnotnull FROM domains"
    "  JOIN pg_type y ON y.oid = base AND typtype = 'd'),"
    " bases AS (SELECT d.* FROM domains d JOIN pg_type y ON y.oid = base AND typtype <> 'd')"
    " SELECT t.name, count(a.attnum) OVER (PARTITION BY t.oid), a.attname::text,"
    "  format_type(coalesce(b.base, a.atttypid), coalesce(b.modifier, a.atttypmod)),"
    "  (a.attnotnull OR coalesce(b.not_null, false))::int,"
    "  coalesce(pg_get_expr(d.adbin, 0), (SELECT pg_get_expr(typdefaultbin, 0) FROM pg_type"
    "   WHERE oid = b.id), CASE WHEN a.attidentity <> '' THEN 'IDENTITY' END),"
    "  CASE WHEN a.attidentity <> '' THEN (SELECT min(seqrelid::regclass::text)"
    "    FROM pg_depend JOIN pg_sequence ON seqrelid = objid AND seqincrement > 0"
    "    WHERE refclassid = 'pg_class'::regclass AND refobjid = t.oid AND refobjsubid = a.attnum"
    "    AND classid = refclassid AND deptype = 'i')"
    "   WHEN d.oid IS NOT NULL THEN (SELECT min(seqrelid::regclass::text)"
    "    FROM pg_depend JOIN pg_sequence ON seqrelid = refobjid AND seqincrement > 0"
    "    WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid"
    "    AND pg_get_expr(d.adbin, 0) = format('nextval(%L::regclass)', seqrelid::regclass)) END"
    " FROM t LEFT JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum > 0"
    "  AND NOT a.attisdropped AND a.attgenerated = ''"
    " LEFT JOIN bases b ON b.id = a.atttypid"
    " LEFT JOIN pg_attrdef d ON d.adrelid = t.oid AND d.adnum = a.attnum"
    " ORDER BY t.oid, a.attnum";

/* Changes may pass through rows that break a deferrable constraint, so it is a plain index. */
static const char indexes_query[] =
    WITH_INDEXES " SELECT owner, name, indnkeyatts::int8, (indisunique AND indimmediate)::int,"
                 " (indisprimary AND indimmediate)::int, attname::text, indoption[k] & 1, 0"
                 " FROM i CROSS JOIN generate_series(0, indnkeyatts - 1) k"
                 " JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[k]"
                 " WHERE obstacle IS NULL ORDER BY indrelid, 5, indexrelid DESC, k";

#define NOT_OF_EXTENSION(oid)                                                                      \
    " AND " oid " NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')"

/* indnullsnotdistinct is read through JSON because servers before 15 lack it. */
static const char omissions_query[] = WITH_INDEXES
    ", a AS (SELECT name, a.* FROM t JOIN pg_attribute a ON attrelid = t.oid"
    "  AND attnum > 0 AND NOT attisdropped)"
    " SELECT owner, concat(CASE WHEN indisunique THEN 'unique ' END, 'index ', name, ': ',"
    "  obstacle) FROM i WHERE obstacle IS NOT NULL"
    " UNION SELECT owner, 'the uniqueness of ' || name || ': it is deferrable' FROM i"
    "  WHERE obstacle IS NULL AND NOT indimmediate"
    " UNION SELECT owner, 'NULLS NOT DISTINCT of ' || name FROM i"
    "  WHERE to_jsonb(i) ->> 'indnullsnotdistinct' = 'true'"
    " UNION SELECT name, 'generated column ' || attname FROM a WHERE attgenerated <> ''"
    " UNION SELECT name, 'the way that column ' || attname || ' compares text' FROM a"
    "  WHERE attcollation IN (SELECT oid FROM pg_collation WHERE NOT collisdeterministic)"
    "  OR atttypid IN (SELECT oid FROM pg_type WHERE typname = 'citext')"
    " UNION SELECT name, format('check %s of the type of column %s', conname, attname)"
    "  FROM a JOIN pg_constraint ON contypid = atttypid AND contype = 'c'"
    " UNION SELECT name, CASE contype WHEN 'c' THEN 'check ' ELSE 'foreign key ' END || conname"
    "  FROM t JOIN pg_constraint ON conrelid = t.oid AND contype IN ('c', 'f') AND conparentid = 0"
    " UNION SELECT coalesce(name, ''), 'trigger ' || tgname FROM pg_trigger"
    "  LEFT JOIN t ON t.oid = coalesce(pg_partition_root(tgrelid), tgrelid)"
    "  WHERE NOT tgisinternal AND tgname !~ '^_?lockstep_'"
    " UNION SELECT name, 'rule ' || rulename FROM t JOIN pg_rewrite ON ev_class = t.oid"
    " UNION SELECT name, 'policy ' || polname FROM t JOIN pg_policy ON polrelid = t.oid"
    " UNION SELECT '', CASE c.relkind WHEN 'v' THEN 'view ' WHEN 'm' THEN 'materialized view '"
    "  WHEN 'f' THEN 'foreign table ' ELSE 'sequence ' END || " POSTGRES_TABLE_NAME
    "  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE " IN_USERS_SCHEMA
        NOT_OF_EXTENSION("c.oid") " AND (c.relkind IN ('v', 'm', 'f') OR c.relkind = 'S'"
                                  "   AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE deptype "
                                  "IN ('a', 'i')))"
                                  " UNION SELECT '', 'function ' || concat(nullif(n.nspname, "
                                  "'public') || '.', proname)"
                                  "  FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace "
                                  "WHERE " IN_USERS_SCHEMA NOT_OF_EXTENSION(
                                      "p.oid") " AND proname !~ '^lockstep_' ORDER BY 1, 2";

static const char last_id_query[] =
    "SELECT greatest(seqstart - 1, CASE WHEN has_sequence_privilege(seqrelid, 'SELECT, USAGE')"
    " THEN pg_sequence_last_value(seqrelid) END, 0) FROM pg_sequence"
    " WHERE seqrelid = $1::text::regclass";

static bool read_details(struct sql *db, struct portable_schema *schema, struct error *err)
{
    int scale = 0;
    bool ok = postgres_money_scale(db, &scale, err);
    for (struct portable_table *table = schema->tables; ok && table != NULL; table = table->next) {
        for (size_t i = 0; ok && i < table->column_count; i++) {
            struct portable_column *column = &table->columns[i];
            if (money_is_type(column->type)) {
                money_to_amounts(&column->constant, scale, &schema->arena);
            }
            ok = column->sequence == NULL ||
                 sql_query_int(db, last_id_query, SQL_ARGS(sql_text(column->sequence)),
                               &column->last_id, err);
        }
    }
    return ok;
}

const struct portable_dialect portable_postgres = {
    .columns_query = columns_query,
    .indexes_query = indexes_query,
    .omissions_query = omissions_query,
    .read_default = portable_read_postgres_default,
    .read_details = read_details,
    .check_values = postgres_check_nested_money,
};
