/* The portable schema of a SQLite file. */
#include "db/portable_dialect.h"

#include "db/sqlite.h"
#include "db/token.h"

#define IS_USERS "lower(name) NOT GLOB 'sqlite_*' AND lower(name) NOT GLOB 'lockstep_*'"

/* A primary key that has no index is the rowid. */
#define WITH_TABLES                                                                                \
    "WITH t AS MATERIALIZED (SELECT name, NOT EXISTS (SELECT 1 FROM"                               \
    "  pragma_index_list(l.name, 'main') WHERE origin = 'pk') AS by_rowid FROM pragma_table_list " \
    "l"                                                                                            \
    " WHERE schema = 'main' AND type IN ('table', 'shadow') AND " IS_USERS ")"

/* `obstacle` is what keeps an index from being portable. */
#define WITH_INDEXES                                                                               \
    WITH_TABLES                                                                                    \
    ", i AS MATERIALIZED (SELECT t.name AS owner, l.name, l.\"unique\", l.origin,"                 \
    " CASE WHEN l.partial THEN 'it is partial' ELSE (SELECT max(CASE"                              \
    "  WHEN x.cid < 0 THEN 'it has an expression'"                                                 \
    "  WHEN upper(x.coll) NOT IN ('BINARY', 'NOCASE', 'RTRIM') THEN 'it has collation ' || "       \
    "x.coll"                                                                                       \
    "  WHEN x.cid IN (SELECT cid FROM pragma_table_xinfo(t.name, 'main') WHERE hidden)"            \
    "   THEN 'it has a generated column' END)"                                                     \
    "  FROM pragma_index_xinfo(l.name, 'main') x WHERE x.key) END AS obstacle"                     \
    " FROM t, pragma_index_list(t.name, 'main') l)"

static const char columns_query[] = WITH_TABLES
    " SELECT t.name, count(*) OVER (PARTITION BY t.name), c.name, c.type,"
    " c.\"notnull\" OR (c.pk AND by_rowid), c.dflt_value, iif(c.pk AND by_rowid, t.name, NULL)"
    " FROM t, pragma_table_xinfo(t.name, 'main') c WHERE NOT c.hidden ORDER BY t.name, c.cid";

/* The index of a constraint is given the name that PostgreSQL would give it. */
static const char indexes_query[] = WITH_INDEXES
    " SELECT owner, CASE origin WHEN 'c' THEN i.name WHEN 'pk' THEN owner || '_pkey'"
    " ELSE owner || '_' || (SELECT group_concat(name, '_') FROM pragma_index_info(i.name, 'main'))"
    "  || '_key' END, count(*) OVER (PARTITION BY i.name), i.\"unique\","
    " origin = 'pk', x.name, x.\"desc\","
    " CASE upper(x.coll) WHEN 'NOCASE' THEN 1 WHEN 'RTRIM' THEN 2 ELSE 0 END, x.seqno, i.name"
    " FROM i, pragma_index_xinfo(i.name, 'main') x WHERE x.key AND obstacle IS NULL"
    " UNION ALL SELECT t.name, t.name || '_pkey', 1, 1, 1, c.name, 0, 0, 0, ''"
    " FROM t, pragma_table_xinfo(t.name, 'main') c WHERE c.pk AND by_rowid"
    " ORDER BY 1, 5, 10 DESC, 9";

static const char omissions_query[] = WITH_INDEXES
    " SELECT owner, iif(\"unique\", 'unique index ', 'index ') || name || ': '"
    "  || obstacle FROM i WHERE obstacle IS NOT NULL"
    " UNION SELECT t.name, 'generated column ' || c.name"
    "  FROM t, pragma_table_xinfo(t.name, 'main') c WHERE c.hidden"
    " UNION SELECT t.name, 'foreign key (' || group_concat(k.\"from\", ', ') || ') to '"
    "  || k.\"table\" FROM t, pragma_foreign_key_list(t.name, 'main') k GROUP BY t.name, k.id"
    " UNION SELECT coalesce((SELECT t.name FROM t WHERE t.name = tbl_name COLLATE NOCASE), ''),"
    "  type || ' ' || name FROM sqlite_schema WHERE type IN ('view', 'trigger') AND " IS_USERS
    " UNION SELECT '', 'the module of virtual table ' || name FROM pragma_table_list"
    "  WHERE schema = 'main' AND type = 'virtual'"
    " ORDER BY 1, 2";

static bool has_keyword(const char *sql, const char *keyword)
{
    struct token token = token_next(&sql);
    while (token.size > 0 && !token_is(token, keyword)) {
        token = token_next(&sql);
    }
    return token.size > 0;
}

static bool read_column_details(struct sql *db, struct portable_schema *schema, const char *table,
                                struct portable_column *column, struct error *err)
{
    const char *collation = NULL;
    int counts = 0;
    if (sqlite3_table_column_metadata(sqlite_handle(db), "main", table, column->name, NULL,
                                      &collation, NULL, NULL, &counts) != SQLITE_OK) {
        return sqlite_fail(db, err);
    }
    if (sqlite3_stricmp(collation, "BINARY") != 0) {
        portable_omit(schema, table, "collation %s of column %s, in queries", collation,
                      column->name);
    }
    return counts == 0 || sql_query_int(db, "SELECT max(seq) FROM sqlite_sequence WHERE name = $1",
                                        SQL_ARGS(sql_text(table)), &column->last_id, err);
}

/* No pragma lists checks, or what a constraint does on a conflict. */
static bool read_details(struct sql *db, struct portable_schema *schema, struct error *err)
{
    struct sql_rows *rows =
        sql_query(db, "SELECT name, sql FROM sqlite_schema WHERE type = 'table'", NULL, err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        struct portable_table *table = portable_find(schema, sql_rows_text(rows, 0));
        if (table == NULL) {
            continue;
        }
        if (has_keyword(sql_rows_text(rows, 1), "CHECK")) {
            portable_omit(schema, table->name, "its CHECK constraints");
        }
        if (has_keyword(sql_rows_text(rows, 1), "CONFLICT") &&
            portable_find_column(table, "conflict") == NULL) {
            portable_omit(schema, table->name, "its ON CONFLICT clauses");
        }
        for (size_t i = 0; ok && i < table->column_count; i++) {
            ok = read_column_details(db, schema, table->name, &table->columns[i], err);
        }
    }
    sql_rows_free(rows);
    return ok;
}

const struct portable_dialect portable_sqlite = {
    .columns_query = columns_query,
    .indexes_query = indexes_query,
    .omissions_query = omissions_query,
    .read_default = portable_read_sqlite_default,
    .read_details = read_details,
};
