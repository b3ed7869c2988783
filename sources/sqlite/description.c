#include "sources/sqlite/description.h"

/* A table and not a value, so that running captures notice it as a change of schema. */
bool description_note_target(struct sqlite_source *sqlite, struct error *err)
{
    return sqlite->target == SOURCE_TARGET_UNKNOWN ||
           sqlite_source_exec(sqlite,
                              sqlite->target == SOURCE_TARGET_ALIKE
                                  ? "CREATE TABLE IF NOT EXISTS @to_sqlite (unused)"
                                  : "DROP TABLE IF EXISTS @to_sqlite",
                              NULL, err);
}

/* Leaves `present_name` NULL unless the changes go to SQLite and the table is still tracked. */
static bool find_present_name(struct sqlite_source *sqlite, int64_t shape, struct arena *arena,
                              struct description *description, struct error *err)
{
    struct sql_rows *rows = sqlite_source_query(
        sqlite,
        "SELECT t.name FROM @tables t JOIN @shapes s USING (shape) JOIN @shapes old USING (lineage)"
        " WHERE old.shape = $1 AND EXISTS (SELECT 1 FROM sqlite_schema WHERE name = '@to_sqlite')",
        SQL_ARGS(sql_int(shape)), err);
    if (sql_rows_next(rows)) {
        description->present_name = arena_strdup(arena, sql_rows_text(rows, 0));
    }
    return sql_rows_end(rows);
}

bool description_read(struct sqlite_source *sqlite, int64_t shape, struct table_set *tables,
                      struct arena *arena, struct description *description, struct error *err)
{
    static const struct column counter = {TABLE_COUNTER_COLUMN, "INTEGER"};
    *description = (struct description){0};
    if (!shape_read(sqlite, shape, arena, &description->shape, err) ||
        !find_present_name(sqlite, shape, arena, description, err)) {
        return false;
    }
    struct table table = description->shape.table;
    const char *name = description->present_name;
    struct relation relation;
    bool has_extras = name != NULL && relation_read(sqlite, name, arena, &relation, err);
    /* A table that can no longer be read has diverged, and needs none. */
    if (name != NULL && !has_extras && err->kind != ERROR_INPUT) {
        return false;
    }
    if (has_extras && sqlite_has_autoincrement(sqlite->db, name)) {
        description->counter_table =
            table_set_intern(tables, &(struct table){table.name, &counter, 1, 0});
    }
    if (has_extras && relation_bare_rowid(&relation) != NULL) {
        table = table_with_rowid(&table, arena);
    }
    description->table = table_set_intern(tables, &table);
    return true;
}

/* It is read as of now, and so may be ahead of the transaction, which does no harm. */
bool description_send_counter(struct sqlite_source *sqlite, struct description *description,
                              const struct change_sink *sink, struct error *err)
{
    const struct table *table = description->counter_table;
    struct value value = {.kind = VALUE_INT};
    if (table != NULL &&
        !sql_query_int(sqlite->db, "SELECT seq FROM sqlite_sequence WHERE name = $1",
                       SQL_ARGS(sql_text(description->present_name)), &value.integer, err)) {
        return false;
    }
    if (table == NULL || value.integer <= description->counter) {
        return true;
    }
    description->counter = value.integer;
    const struct change change = {.op = CHANGE_INSERT, .table = table, .row = &value};
    return sink->change(sink->context, &change, err);
}
