/* A constraint is named by its definition, as SQLite does not need it to have a name. */
#include "audit/backend.h"
#include "audit/sqlite/clauses.h"
#include "audit/tokens.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#define OBJECTS                                                                                    \
    "SELECT type, tbl_name, name, sql, rootpage FROM main.sqlite_schema WHERE sql IS NOT NULL"     \
    " AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'lockstep_*'"

/* The tables behind a virtual table are its module's business. */
static const char objects_query[] =
    OBJECTS " AND name NOT IN (SELECT name FROM pragma_table_list WHERE type = 'shadow')";

static const char settings_query[] =
    "SELECT 'setting', '', 'user_version', user_version FROM pragma_user_version"
    " UNION ALL SELECT 'setting', '', 'application_id', application_id FROM pragma_application_id";

static const char columns_query[] =
    "SELECT name, iif(type = '', 'untyped', upper(type)) || iif(\"notnull\", ' NOT NULL', ''),"
    " dflt_value, hidden FROM pragma_table_xinfo($1, 'main')";

static const char generated_query[] =
    "SELECT 'column', t.name, c.name, c.type"
    " FROM main.sqlite_schema t CROSS JOIN pragma_table_xinfo(t.name, 'main') c"
    " WHERE t.type = 'table' AND t.rootpage <> 0 AND c.hidden > 1";

static const char keys_query[] =
    "SELECT 'constraint', $1, 'PRIMARY KEY (' || group_concat(name, ', ') || ')', ''"
    " FROM (SELECT name FROM pragma_table_info($1, 'main') WHERE pk ORDER BY pk)"
    " UNION ALL SELECT 'constraint', $1, 'UNIQUE (' || (SELECT group_concat(name"
    "   || iif(upper(coll) = 'BINARY', '', ' COLLATE ' || coll), ', ')"
    "  FROM pragma_index_xinfo(i.name, 'main') WHERE key) || ')', ''"
    " FROM pragma_index_list($1, 'main') i WHERE origin = 'u'"
    " UNION ALL SELECT 'constraint', $1, 'FOREIGN KEY (' || group_concat(\"from\", ', ')"
    "  || ') REFERENCES ' || \"table\" || coalesce(' (' || group_concat(\"to\", ', ') || ')', ''),"
    "  'ON UPDATE ' || on_update || ' ON DELETE ' || on_delete"
    " FROM pragma_foreign_key_list($1, 'main') GROUP BY id";

enum {
    HIDDEN_STORED = 3, /* In pragma_table_xinfo. */
};

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH64(text, strlen(text), seed);
}

static bool hash_rows(struct sql *db, const char *query, uint64_t *hash, struct error *err)
{
    struct sql_rows *rows = sql_query(db, query, NULL, err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        *hash = hash_text(sql_rows_text(rows, 3), *hash);
    }
    sql_rows_free(rows);
    return ok;
}

/* schema_version would not tell one file from another that has taken its place. */
static bool read_stamp(struct sql *db, int64_t *stamp, struct error *err)
{
    uint64_t hash = 0;
    bool ok = hash_rows(db, OBJECTS, &hash, err) && hash_rows(db, settings_query, &hash, err);
    *stamp = (int64_t)(hash >> 1);
    return ok;
}

static void add_column(const struct sql_rows *row, const char *table, const char **at,
                       struct facts *facts)
{
    struct buf value = {0};
    buf_add_text(&value, sql_rows_text(row, 1));
    if (sql_rows_text(row, 2) != NULL) {
        buf_add_text(&value, " DEFAULT ");
        tokens_add_plain(&value, sql_rows_text(row, 2), NULL);
    }
    clauses_read(at, table, &value, facts);
    buf_add_text(&value, sql_rows_int(row, 3) == HIDDEN_STORED ? " STORED" : "");
    facts_add(facts, (struct fact){"column", table, sql_rows_text(row, 0), buf_text(&value)});
    buf_free(&value);
}

static void add_columns(struct sql_rows *rows, const char *table, const char **at,
                        struct facts *facts)
{
    struct buf order = {0};
    uint64_t sum = 0;
    while (sql_rows_next(rows)) {
        add_column(rows, table, at, facts);
        buf_add_text(&order, order.size > 0 ? ", " : "");
        size_t start = order.size;
        tokens_add_plain(&order, sql_rows_text(rows, 0), NULL);
        sum += hash_text(buf_text(&order) + start, 0);
    }
    char name[sizeof sum * 2 + 1];
    (void)snprintf(name, sizeof name, "%" PRIx64, sum);
    facts_add(facts, (struct fact){FACT_COLUMN_ORDER, table, name, buf_text(&order)});
    buf_free(&order);
}

static bool add_table(struct sql *db, const char *table, const char *sql, struct facts *facts,
                      struct error *err)
{
    struct sql_rows *rows = sql_query(db, columns_query, SQL_ARGS(sql_text(table)), err);
    if (rows == NULL) {
        return false;
    }
    const char *at = clauses_find_list(sql);
    add_columns(rows, table, &at, facts);
    sql_rows_free(rows);
    struct buf text = {0};
    while (*at == ',') {
        clauses_read(&at, table, &text, facts);
    }
    (void)token_next(&at);
    text.size = 0;
    tokens_add_plain(&text, at, NULL);
    facts_add(facts, (struct fact){"table", "", table, text.size > 0 ? buf_text(&text) : "plain"});
    buf_free(&text);
    return audit_add_rows(db, keys_query, SQL_ARGS(sql_text(table)), facts, err);
}

static void add_statement(struct facts *facts, const char *type, const char *table,
                          const char *name, const char *sql)
{
    struct buf value = {0};
    bool is_index = text_equal(type, "index");
    buf_add_text(&value, is_index && text_starts_with(sql, "CREATE UNIQUE ") ? "UNIQUE " : "");
    tokens_add_plain(&value, is_index ? clauses_find_list(sql) : sql, NULL);
    const char *parent = is_index || text_equal(type, "trigger") ? table : "";
    facts_add(facts, (struct fact){type, parent, name, buf_text(&value)});
    buf_free(&value);
}

/* A virtual table has no pages, and cannot be asked for its columns without its module. */
static bool add_objects(struct sql *db, struct facts *facts, struct error *err)
{
    struct sql_rows *rows = sql_query(db, objects_query, NULL, err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        const char *type = sql_rows_text(rows, 0);
        const char *name = sql_rows_text(rows, 2);
        const char *sql = sql_rows_text(rows, 3);
        if (text_equal(type, "table") && sql_rows_int(rows, 4) != 0) {
            ok = add_table(db, name, sql, facts, err);
        } else {
            add_statement(facts, type, sql_rows_text(rows, 1), name, sql);
        }
    }
    sql_rows_free(rows);
    return ok;
}

static bool describe(struct sql *db, struct facts *facts, struct error *err)
{
    return sql_begin(db, SQL_READ, err) &&
           sql_finish(db,
                      add_objects(db, facts, err) &&
                          audit_add_rows(db, settings_query, NULL, facts, err),
                      err);
}

const struct describer sqlite_describer = {"sqlite", generated_query, read_stamp, describe};
