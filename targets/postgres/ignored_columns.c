#include "targets/ignored_columns.h"

#include "base/log.h"
#include "targets/backend.h"
#include "targets/postgres/plain_read.h"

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

/* The query for the text of column $2's default. One that is no constant gives values that cannot
 * be told from the source's own, and reading a constant of a user's type can run a domain's checks.
 */
static const char default_query[] =
    "SELECT format('SELECT concat(%s)', pg_get_expr(adbin, 0)) FROM pg_attrdef"
    " JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum JOIN pg_type t ON t.oid = atttypid"
    " WHERE adrelid = $1::int8::oid AND attname = $2 AND adbin::text LIKE '{CONST %'"
    " AND (t.oid < 16384 OR typtype = 'e')";

static struct sql_rows *ask(struct target *target, const char *query, const char *table,
                            const char *column, struct error *err)
{
    int64_t oid = 0;
    return postgres_find_table(target->db, table, &oid, NULL, err)
               ? sql_query(target->db, query, SQL_ARGS(sql_int(oid), sql_text(column)), err)
               : NULL;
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

struct search {
    char *usual; /* The default; or NULL. */
    bool has_values;
};

static bool note_value(void *context, const struct value *value, struct error *err)
{
    (void)err;
    struct search *search = context;
    search->has_values |=
        value->kind != VALUE_NULL && (search->usual == NULL || !value_spells(value, search->usual));
    return true;
}

static bool search_column(struct target *target, const struct pg_layout *layout, const char *name,
                          struct search *search, struct error *err)
{
    const struct pg_column *column = pg_layout_find(layout, name);
    if (column == NULL || column->generated) {
        return true;
    }
    const struct rows_sink sink = {.context = search, .form = ROWS_VALUES, .row = note_value};
    struct sql_rows *query = ask(target, default_query, layout->name, name, err);
    bool ok = !sql_rows_next(query) ||
              sql_query_text(target->db, sql_rows_text(query, 0), NULL, &search->usual, err);
    return sql_rows_end(query) && ok && pg_plain_read(target->db, layout, &column, 1, &sink, err);
}

static bool has_values(struct target *target, const char *table, const char *column, bool *has,
                       struct error *err)
{
    struct arena arena = {0};
    struct pg_layout layout;
    struct search search = {0};
    int64_t oid = 0;
    bool ok = postgres_find_table(target->db, table, &oid, NULL, err) &&
              (oid == 0 || (pg_layout_read(target->db, table, &arena, &layout, err) &&
                            search_column(target, &layout, column, &search, err)));
    *has = search.has_values;
    free(search.usual);
    arena_free(&arena);
    return ok;
}

const struct ignored_column_ops postgres_ignored_column_ops = {relax, has_values};
