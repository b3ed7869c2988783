#include "sources/postgres/catalog.h"

#include <string.h>

#define COLUMN_TYPE PG_TYPE_NAME("a.atttypid", "a.atttypmod")

enum {
    AT_NAME,
    AT_ROWS,
    AT_BYTES,
    AT_COLUMN_COUNT,
    AT_KEY_COUNT,
    AT_TABLE_COUNT,
    AT_COLUMN,
    AT_TYPE,
    AT_NOT_NULL,
    AT_KEY_POSITION,
    AT_LOCATES_ROW,
};

/* One row for each column. A deferrable key is left out, since changes may pass through rows that
 * break it. */
static const char list_query[] =
    "WITH RECURSIVE " PG_TABLE_TREE ","
    " sizes AS MATERIALIZED (SELECT t.root,"
    "   sum(greatest(c.reltuples::int8, pg_stat_get_live_tuples(c.oid)))::int8 AS row_count,"
    "   sum(CASE WHEN " PG_IS_LOCKED " THEN c.relpages * current_setting('block_size')::int8"
    "       ELSE pg_table_size(c.oid) END)::int8 AS bytes"
    "  FROM tree t JOIN pg_class c ON c.oid = t.oid AND c.relkind = 'r' GROUP BY t.root)"
    " SELECT r.name, s.row_count, s.bytes,"
    "  count(a.attnum) OVER (PARTITION BY r.oid), x.indnkeyatts::int8,"
    "  (SELECT count(*) FROM roots), a.attname::text, " COLUMN_TYPE ","
    "  a.attnotnull::int,"
    "  array_position(x.indkey[0:x.indnkeyatts - 1], a.attnum),"
    "  (a.attnum = ANY (y.indkey[0:y.indnkeyatts - 1]) OR a.attnum = ANY (k.partattrs))::int"
    " FROM roots r LEFT JOIN sizes s ON s.root = r.oid"
    " LEFT JOIN pg_index x ON x.indrelid = r.oid AND x.indisprimary AND x.indimmediate"
    " LEFT JOIN pg_index y ON y.indrelid = r.oid AND y.indisreplident"
    " LEFT JOIN pg_partitioned_table k ON k.partrelid = r.oid"
    " LEFT JOIN pg_attribute a ON a.attrelid = r.oid AND a.attnum > 0 AND NOT a.attisdropped"
    "  AND a.attgenerated = ''"
    " ORDER BY convert_to(r.name, 'UTF8'), r.oid, a.attnum";

/* Reads from the table's first row to its last. */
static struct definition read_table(struct sql_rows *rows, struct arena *arena)
{
    size_t count = (size_t)sql_rows_int(rows, AT_COLUMN_COUNT);
    size_t key_count = (size_t)sql_rows_int(rows, AT_KEY_COUNT);
    struct column *columns = arena_alloc(arena, count, sizeof *columns);
    bool *not_null = arena_alloc(arena, count, sizeof *not_null);
    bool *locates_row = arena_alloc(arena, count, sizeof *locates_row);
    size_t *key = arena_alloc(arena, key_count, sizeof *key);
    size_t keys_seen = 0;
    for (size_t i = 0; i < count && (i == 0 || sql_rows_next(rows)); i++) {
        columns[i].name = arena_strdup(arena, sql_rows_text(rows, AT_COLUMN));
        columns[i].type = arena_strdup(arena, sql_rows_text(rows, AT_TYPE));
        not_null[i] = sql_rows_int(rows, AT_NOT_NULL) != 0;
        locates_row[i] = sql_rows_int(rows, AT_LOCATES_ROW) != 0;
        int64_t position = sql_rows_int(rows, AT_KEY_POSITION);
        if (position > 0) {
            key[position - 1] = i;
            keys_seen++;
        }
    }
    return (struct definition){
        .table = {.name = arena_strdup(arena, sql_rows_text(rows, AT_NAME)),
                  .columns = columns,
                  .column_count = count},
        .key = key,
        /* Without its generated columns, a key is not unique. */
        .key_count = keys_seen == key_count ? key_count : 0,
        .not_null = not_null,
        .locates_row = locates_row,
        .estimated_rows = sql_rows_int(rows, AT_ROWS),
        .estimated_bytes = sql_rows_int(rows, AT_BYTES),
    };
}

static bool check_names(const struct definitions *tables, struct error *err)
{
    for (size_t i = 1; i < tables->count; i++) {
        const char *name = tables->items[i].table.name;
        if (strcmp(name, tables->items[i - 1].table.name) == 0) {
            error_record(err, ERROR_INPUT, "two tables at the source have the name %s", name);
            return error_hint(err, "rename the table or the schema that has a dot in its name");
        }
    }
    return true;
}

bool pg_source_list_tables(struct source *base, struct definitions *tables, struct error *err)
{
    struct sql_rows *rows = sql_query(pg_source_of(base)->db, list_query, NULL, err);
    if (rows == NULL) {
        return error_wrap(err, "listing the source's tables");
    }
    tables->count = 0;
    while (sql_rows_next(rows)) {
        if (tables->count == 0) {
            tables->items = arena_alloc(&tables->arena, (size_t)sql_rows_int(rows, AT_TABLE_COUNT),
                                        sizeof *tables->items);
        }
        tables->items[tables->count++] = read_table(rows, &tables->arena);
    }
    sql_rows_free(rows);
    return check_names(tables, err);
}

#define NAMED_COLUMNS                                                                              \
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"                               \
    " JOIN pg_attribute a ON a.attrelid = c.oid AND NOT a.attisdropped,"                           \
    " lower($1::text COLLATE \"C\") wanted WHERE c.relkind IN ('r', 'p')"                          \
    " AND starts_with(wanted, lower(" POSTGRES_TABLE_NAME "))"                                     \
    " AND wanted = lower(" POSTGRES_TABLE_NAME " || '.' || a.attname)"

/* Any change to a column writes its entry anew, and renaming a table writes that of its type. A
 * stream can give a transaction before the catalog shows it, but not once its lock is gone. */
bool pg_source_column_version(struct source *base, const char *column, char **version,
                              struct error *err)
{
    struct sql *db = pg_source_of(base)->db;
    const struct sql_arg *name = SQL_ARGS(sql_text(column));
    bool is_changing = false;
    return sql_query_bool(db, "SELECT 1" NAMED_COLUMNS " AND a.xmax <> '0' AND " PG_IS_LOCKED, name,
                          &is_changing, err) &&
           (!is_changing ||
            error_set(err, ERROR_HELD, "a transaction at the source is altering column %s",
                      column)) &&
           sql_query_text(
               db,
               "SELECT string_agg(concat_ws(' ', c.oid, a.xmin, (SELECT xmin"
               " FROM pg_type WHERE oid = c.reltype)), ',' ORDER BY c.oid, a.attnum)" NAMED_COLUMNS,
               name, version, err);
}
