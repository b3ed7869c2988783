/* SQLite has no statement that alters a column. Its manual allows NOT NULL and a default to be
 * changed by editing the table's stored definition, since neither affects how rows are stored. */
#include "targets/ignored_columns.h"

#include "audit/sqlite/clauses.h"
#include "base/log.h"
#include "db/token.h"
#include "targets/sqlite/connection.h"

#include <stdlib.h>

enum {
    AT_POSITION,
    AT_COLLIDES,
    AT_TABLE,
    AT_DEFINITION,
};

/* A row if column $2 of table $1 needs it. An index on an expression may read any column. */
static const char relax_query[] =
    "SELECT cid, collides, tbl_name, sql FROM (SELECT cid, \"notnull\", tbl_name, sql,"
    "  coalesce(upper(dflt_value), 'NULL') <> 'NULL' AS has_default,"
    "  coalesce(upper(dflt_value), 'NULL') <> 'NULL' AND EXISTS (SELECT 1"
    "   FROM pragma_index_list($1, 'main') i, pragma_index_info(i.name, 'main') p"
    "   WHERE i.\"unique\" AND p.cid IN (c.cid, -2)) AS collides"
    "  FROM main.sqlite_schema t, pragma_table_xinfo($1, 'main') c"
    "  WHERE t.type = 'table' AND rootpage <> 0 AND t.name = $1 COLLATE NOCASE"
    "  AND c.name = $2 COLLATE NOCASE AND hidden = 0 AND pk = 0)"
    " WHERE collides OR (\"notnull\" AND NOT has_default)";

/* Copies one column's definition, from *at to its end. NULL alone is a clause that does nothing. */
static void add_without_not(struct buf *out, const char *at, const char *end)
{
    const char *copied = at;
    int depth = 0;
    for (struct token token; (token = token_next(&at)).size > 0 && token.text < end;) {
        const char *ahead = at;
        depth += token_is(token, "(") - token_is(token, ")");
        if (depth == 0 && token_is(token, "NOT") && token_is(token_next(&ahead), "NULL")) {
            buf_add(out, copied, (size_t)(token.text - copied));
            copied = at;
        }
    }
    buf_add(out, copied, (size_t)(end - copied));
}

/* Of two defaults, the last counts. */
static void add_relaxed(struct buf *out, const char *definition, int64_t position, bool collides)
{
    struct buf clauses = {0};
    struct facts constraints = {0};
    const char *end = clauses_find_list(definition);
    const char *start = end;
    for (int64_t i = 0; i <= position && *end != '\0'; i++) {
        start = end + 1;
        clauses_read(&end, "", &clauses, &constraints);
    }
    buf_free(&clauses);
    facts_free(&constraints);
    buf_add(out, definition, (size_t)(start - definition));
    add_without_not(out, start, end);
    buf_add_format(out, "%s%s", collides ? " DEFAULT NULL" : "", end);
}

static bool redefine(struct sql *db, const char *table, const char *definition, struct error *err)
{
    int64_t version = 0;
    if (!sql_query_int(db, "PRAGMA schema_version", NULL, &version, err)) {
        return false;
    }
    char *script = sqlite3_mprintf("PRAGMA writable_schema = ON; UPDATE main.sqlite_schema"
                                   " SET sql = %Q WHERE type = 'table' AND name = %Q;"
                                   " PRAGMA schema_version = %lld",
                                   definition, table, (long long)version + 1);
    char *probe = sqlite3_mprintf("SELECT 1 FROM main.\"%w\" LIMIT 0", table);
    struct error later;
    bool ok = sql_script(db, script, err);
    ok = sql_script(db, "PRAGMA writable_schema = RESET", ok ? err : &later) && ok &&
         sql_script(db, probe, err);
    sqlite3_free(probe);
    sqlite3_free(script);
    return ok;
}

static bool relax(struct target *target, const char *table, const char *column, struct error *err)
{
    struct sql_rows *rows =
        sql_query(target->db, relax_query, SQL_ARGS(sql_text(table), sql_text(column)), err);
    bool ok = rows != NULL;
    if (sql_rows_next(rows)) {
        struct buf text = {0};
        add_relaxed(&text, sql_rows_text(rows, AT_DEFINITION), sql_rows_int(rows, AT_POSITION),
                    sql_rows_int(rows, AT_COLLIDES) != 0);
        log_info("column %s of table %s is ignored, so it may be NULL at the target", column,
                 table);
        ok = redefine(target->db, sql_rows_text(rows, AT_TABLE), buf_text(&text), err);
        buf_free(&text);
    }
    sql_rows_free(rows);
    return ok;
}

static bool has_values(struct target *target, const char *table, const char *column, bool *has,
                       struct error *err)
{
    char *probe = NULL;
    bool ok = sql_query_text(target->db,
                             "SELECT printf('SELECT 1 FROM main.\"%w\" WHERE \"%w\" <> (%s) OR "
                             "(\"%w\" NOT NULL AND (%s) IS NULL) LIMIT 1',"
                             " $1, name, value, name, value) FROM (SELECT name, "
                             "coalesce(dflt_value, 'NULL') AS value"
                             " FROM pragma_table_info($1, 'main') WHERE name = $2 COLLATE NOCASE)",
                             SQL_ARGS(sql_text(table), sql_text(column)), &probe, err) &&
              (probe == NULL || sql_query_bool(target->db, probe, NULL, has, err));
    free(probe);
    return ok;
}

const struct ignored_column_ops sqlite_ignored_column_ops = {relax, has_values};
