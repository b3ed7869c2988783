/* Makes the file, and tables with their keys. docs/targets.md gives the types. */
#include "target/sqlite/connection.h"

#include <string.h>
#include <unistd.h>

#define WORD_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789"

bool sqlite_target_create(const struct url *url, const struct target_options *options,
                          struct error *err)
{
    if (access(url->location, F_OK) == 0) {
        return true;
    }
    struct sql *db = sqlite_open(url->location, SQLITE_MODE_CREATE, options->lock_timeout_ms, err);
    if (db == NULL) {
        return false;
    }
    sql_close(db);
    return true;
}

bool sqlite_target_has_table(struct target *target, const char *table, bool *exists,
                             struct error *err)
{
    int64_t count = 0;
    bool ok = sql_query_int(target->db,
                            "SELECT count(*) FROM sqlite_schema"
                            " WHERE type IN ('table', 'view') AND name = $1 COLLATE NOCASE",
                            SQL_ARGS(sql_text(table)), &count, err);
    *exists = count > 0;
    return ok;
}

/* Whether it is one word, perhaps with sizes, that SQL cannot take for anything but a type. */
static bool is_plain_type(const char *type)
{
    size_t word = strspn(type, WORD_CHARACTERS);
    if (word == 0 || strspn(type, "0123456789") > 0 || sqlite3_keyword_check(type, (int)word)) {
        return false;
    }
    const char *rest = type + word;
    if (rest[0] != '(') {
        return rest[0] == '\0';
    }
    return strcmp(rest + 1 + strspn(rest + 1, "0123456789, "), ")") == 0;
}

/* The same declared type has the same affinity. ANY alone does not: it keeps values as they are
 * only in a STRICT table, as no type at all does in any. */
static void add_sqlite_column(struct buf *out, const struct column *column)
{
    buf_add_quoted(out, column->name, '"');
    if (column->type[0] == '\0' || sqlite3_stricmp(column->type, "ANY") == 0) {
        return;
    }
    buf_add_char(out, ' ');
    if (is_plain_type(column->type)) {
        buf_add_text(out, column->type);
    } else {
        buf_add_quoted(out, column->type, '"');
    }
}

static void write_create(struct buf *out, const struct definition *definition,
                         enum url_kind source_kind)
{
    const struct table *table = &definition->table;
    buf_add_text(out, "CREATE TABLE ");
    buf_add_quoted(out, table->name, '"');
    for (size_t i = 0; i < table->column_count; i++) {
        buf_add_text(out, i == 0 ? " (" : ", ");
        (source_kind == URL_SQLITE ? add_sqlite_column : layout_add_column)(out,
                                                                            &table->columns[i]);
        buf_add_text(out, definition->not_null[i] ? " NOT NULL" : "");
    }
    for (size_t i = 0; i < definition->key_count; i++) {
        buf_add_text(out, i == 0 ? ", PRIMARY KEY (" : ", ");
        buf_add_quoted(out, table->columns[definition->key[i]].name, '"');
    }
    buf_add_text(out, definition->key_count > 0 ? "))" : ")");
}

static bool create_table(struct target *target, const struct definition *definition,
                         enum url_kind source_kind, struct error *err)
{
    const char *name = definition->table.name;
    bool exists = false;
    if (!sqlite_target_has_table(target, name, &exists, err)) {
        return false;
    }
    if (exists) {
        return true;
    }
    if (definition->table.column_count == 0) {
        error_record(err, ERROR_INPUT, "table %s has no columns, which SQLite cannot store", name);
        return error_hint(err, "add it to ignore_tables");
    }
    struct buf text = {0};
    write_create(&text, definition, source_kind);
    bool ok = sql_script(target->db, buf_text(&text), err);
    buf_free(&text);
    return ok || error_wrap(err, "creating table %s", name);
}

bool sqlite_target_create_tables(struct target *target, const struct url *source,
                                 const struct definitions *tables, struct error *err)
{
    if (!sql_begin(target->db, SQL_WRITE, err)) {
        return false;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < tables->count; i++) {
        ok = create_table(target, &tables->items[i], source->kind, err);
    }
    return sql_finish(target->db, ok, err);
}
