#include "audit/virtual_table.h"
#include "base/mem.h"
#include "sources/sqlite/file.h"
#include "sources/sqlite/relation.h"

#include <stdlib.h>

/* Counting would read the whole table. A table with no rowid has no estimate. */
static void estimate(struct sqlite_source *sqlite, const struct relation *relation,
                     struct definition *definition)
{
    struct error ignored;
    const char *rowid = relation_rowid_name(relation);
    int64_t most = 0;
    if (rowid == NULL) {
        return;
    }
    char *text =
        mem_format("SELECT min((SELECT max(%s) FROM %s) - (SELECT min(%s) FROM %s) + 1,"
                   " page_count * page_size / 16) FROM pragma_page_count, pragma_page_size",
                   rowid, relation->quoted, rowid, relation->quoted);
    if (sql_query_int(sqlite->db, text, NULL, &most, &ignored)) {
        definition->estimated_rows = most;
        definition->estimated_bytes = most * (int64_t)(relation->stored_count + 1) * 8;
    }
    free(text);
}

void relation_define(const struct relation *relation, struct arena *arena,
                     struct definition *definition)
{
    struct column *columns = arena_alloc(arena, relation->stored_count, sizeof *columns);
    size_t *key = arena_alloc(arena, relation->column_count, sizeof *key);
    bool *not_null = arena_alloc(arena, relation->stored_count, sizeof *not_null);
    *definition = (struct definition){
        .table = {.name = relation->name, .columns = columns},
        .key = key,
        .not_null = not_null,
    };
    for (size_t i = 0; i < relation->column_count; i++) {
        const struct relation_column *column = &relation->columns[i];
        if (column->generated) {
            continue;
        }
        size_t at = definition->table.column_count++;
        columns[at] = (struct column){column->name, column->type};
        not_null[at] = column->not_null;
        if (column->key_position != 0) {
            key[column->key_position - 1] = at;
            definition->key_count++;
        }
    }
}

/* A virtual table that we cannot read is listed with no columns, so that it is refused by name. */
static bool list_table(struct sqlite_source *sqlite, const char *name, const char *statement,
                       struct definitions *tables, struct error *err)
{
    enum virtual_table_kind kind = virtual_table_kind(statement);
    if (virtual_table_is_derived(kind)) {
        return true;
    }
    struct relation relation;
    struct definition *definition = &tables->items[tables->count++];
    if (!relation_read_columns(sqlite, name, statement, &tables->arena, &relation, err) &&
        (kind == VIRTUAL_NONE || err->kind != ERROR_INPUT)) {
        return false;
    }
    relation_define(&relation, &tables->arena, definition);
    if (kind == VIRTUAL_NONE) {
        estimate(sqlite, &relation, definition);
    }
    return true;
}

bool sqlite_source_list_tables(struct source *source, struct definitions *tables, struct error *err)
{
    struct sqlite_source *sqlite = sqlite_source_of(source);
    if (!sqlite_source_check_in_place(sqlite, err) || !sql_begin(sqlite->db, SQL_READ, err)) {
        return false;
    }
    struct sql_rows *rows =
        sql_query(sqlite->db,
                  "SELECT s.name, s.sql FROM sqlite_schema s JOIN pragma_table_list t USING (name)"
                  " WHERE s.type = 'table' AND t.schema = 'main' AND t.type <> 'shadow'"
                  " AND lower(s.name) NOT GLOB 'sqlite_*' AND lower(s.name) NOT GLOB 'lockstep_*'"
                  " ORDER BY 1",
                  NULL, err);
    bool ok = rows != NULL;
    tables->count = 0;
    if (ok) {
        tables->items = arena_alloc(&tables->arena, sql_rows_count(rows), sizeof *tables->items);
    }
    while (ok && sql_rows_next(rows)) {
        ok = list_table(sqlite, sql_rows_text(rows, 0), sql_rows_text(rows, 1), tables, err);
    }
    sql_rows_free(rows);
    return sql_finish(sqlite->db, ok, err);
}

/* Nothing follows the columns of a table that has no triggers, so any statement counts. Its
 * `history` starts as that version, and is drawn anew at a loss. With a baseline a column can also
 * be dropped under the triggers, which gives the table a new shape. */
bool sqlite_source_column_version(struct source *source, const char *column, char **version,
                                  struct error *err)
{
    struct sqlite_source *sqlite = sqlite_source_of(source);
    bool installed = false;
    if (!sqlite_source_is_installed(sqlite, &installed, err)) {
        return false;
    }
    char *text = mem_format(
        "SELECT group_concat(c.cid || ' ' || ifnull((%s), schema_version || ' 1'))"
        " FROM sqlite_schema s, pragma_schema_version, pragma_table_xinfo(s.name, 'main') c"
        " WHERE s.type = 'table' AND s.name = substr($1, 1, length(s.name)) COLLATE NOCASE"
        " AND s.name || '.' || c.name = $1 COLLATE NOCASE",
        installed ? "SELECT history || ' ' || iif('@baseline' IN (SELECT name FROM sqlite_schema),"
                    " (SELECT count(*) FROM @shapes JOIN @shapes now USING (lineage)"
                    " WHERE now.shape = t.shape), 1) FROM @tables t WHERE t.name = s.name"
                  : "NULL");
    struct sql_rows *rows = sqlite_source_query(sqlite, text, SQL_ARGS(sql_text(column)), err);
    *version = sql_rows_next(rows) ? mem_strdup(sql_rows_text(rows, 0)) : NULL;
    free(text);
    return sql_rows_end(rows);
}
