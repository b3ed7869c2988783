/* A PostgreSQL source's tables, in SQLite's words. */
#include "targets/sqlite/translator.h"
#include "base/mem.h"
#include "base/text.h"
#include "message/binary.h"
#include "targets/sqlite/connection.h"
#include "targets/translation.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void add_literal(struct buf *out, const struct value *value)
{
    if (value->kind == VALUE_INT) {
        buf_add_format(out, "%" PRId64, value->integer);
    } else if (value->kind == VALUE_FLOAT && isinf(value->real)) {
        buf_add_text(out, value->real < 0 ? "-9e999" : "9e999");
    } else if (value->kind == VALUE_FLOAT) {
        buf_add_text(out, text_from_real(value->real).text);
    } else if (value->kind == VALUE_BYTES) {
        buf_add_text(out, "x'");
        binary_add_hex(out, value->data, value->size);
        buf_add_char(out, '\'');
    } else {
        buf_add_quoted(out, value->data, '\''); /* A constant ends in a NUL. */
    }
}

bool sqlite_translate_constant(struct buf *out, const struct portable_column *column,
                               struct value value)
{
    struct buf scratch = {0};
    struct error refusal;
    bool ok = convert_value(&value, convert_text_form(column->type),
                            convert_affinity(translation_type_for_sqlite(column->type), false),
                            &scratch, &refusal);
    if (ok) {
        add_literal(out, &value);
    }
    buf_free(&scratch);
    return ok;
}

static bool add_constant(struct buf *out, const struct portable_column *column)
{
    size_t start = out->size;
    buf_add_text(out, " DEFAULT ");
    bool ok = sqlite_translate_constant(out, column, column->constant);
    out->size = ok ? out->size : start;
    return ok;
}

/* In the form of the column's replicated values, so that old and new rows sort together. */
static bool add_present(struct buf *out, const struct portable_column *column)
{
    enum portable_default kind = column->default_kind;
    const char *format = NULL;
    if (text_equal(column->type, "date") && kind != DEFAULT_TIME) {
        format = "%Y-%m-%d";
    } else if (text_starts_with(column->type, "timestamp") && kind != DEFAULT_TIME) {
        format = kind == DEFAULT_DATE ? "%Y-%m-%d 00:00:00" : "%Y-%m-%d %H:%M:%f";
    } else if (text_starts_with(column->type, "time") && kind != DEFAULT_DATE) {
        format = "%H:%M:%f";
    } else {
        return false;
    }
    buf_add_format(out, " DEFAULT (strftime('%s%s', 'now'))", format,
                   strstr(column->type, "with time zone") != NULL ? "+00" : "");
    return true;
}

static bool add_default(struct buf *out, const struct portable_column *column)
{
    switch (column->default_kind) {
    case DEFAULT_NONE:
        return true;
    case DEFAULT_CONSTANT:
        return add_constant(out, column);
    case DEFAULT_TIMESTAMP:
    case DEFAULT_DATE:
    case DEFAULT_TIME:
        return add_present(out, column);
    default:
        return false;
    }
}

/* SQLite numbers nothing but a primary key of one INTEGER column. */
static const struct portable_column *numbered_column(const struct portable_table *table)
{
    const struct portable_index *key = portable_primary_key(table);
    const struct portable_column *column =
        key != NULL && key->part_count == 1 ? key->parts[0].column : NULL;
    return column != NULL && column->sequence != NULL &&
                   text_equal(translation_type_for_sqlite(column->type), "INTEGER")
               ? column
               : NULL;
}

void sqlite_translate_column(struct buf *out, const struct portable_table *table,
                             const struct portable_column *column, struct portable_schema *schema)
{
    layout_add_column(out, &(struct column){column->name, column->type});
    buf_add_text(out, column->not_null ? " NOT NULL" : "");
    if (column == numbered_column(table)) {
        buf_add_text(out, " PRIMARY KEY AUTOINCREMENT");
    } else if (column->sequence != NULL) {
        portable_omit(schema, table->name,
                      "the sequence of column %s: SQLite numbers only an integer primary key",
                      column->name);
    } else if (!add_default(out, column)) {
        portable_omit(schema, table->name, "the default of column %s", column->name);
    }
}

static bool write_table(struct buf *out, const struct portable_table *table,
                        struct portable_schema *schema, struct error *err)
{
    if (table->column_count == 0) {
        error_record(err, ERROR_INPUT, "it has no columns, which SQLite cannot store");
        return error_hint(err, "add it to ignore_tables");
    }
    buf_add_text(out, "CREATE TABLE ");
    buf_add_quoted(out, table->name, '"');
    for (size_t i = 0; i < table->column_count; i++) {
        buf_add_text(out, i == 0 ? " (" : ", ");
        sqlite_translate_column(out, table, &table->columns[i], schema);
    }
    const struct portable_column *numbered = numbered_column(table);
    if (numbered == NULL && portable_primary_key(table) != NULL) {
        buf_add_text(out, ", PRIMARY KEY");
        translation_add_columns(out, portable_primary_key(table), false);
    }
    buf_add_text(out, ");");
    if (numbered != NULL) {
        buf_add_text(out, "INSERT INTO sqlite_sequence (name, seq) VALUES (");
        buf_add_quoted(out, table->name, '\'');
        buf_add_format(out, ", %" PRId64 ");", numbered->last_id);
    }
    return true;
}

static void write_index(struct buf *out, const struct portable_table *table,
                        const struct portable_index *index, const char *name,
                        struct portable_schema *schema)
{
    (void)schema;
    if (!index->is_primary) {
        buf_add_text(out, index->is_unique ? "CREATE UNIQUE INDEX " : "CREATE INDEX ");
        buf_add_quoted(out, name, '"');
        buf_add_text(out, " ON ");
        buf_add_quoted(out, table->name, '"');
        translation_add_columns(out, index, true);
    }
}

static bool name_index(struct sql *db, const struct portable_index *index, struct arena *arena,
                       const char **name, struct error *err)
{
    bool reserved = sqlite3_strlike("sqlite%", index->name, 0) == 0 ||
                    sqlite3_strlike("lockstep%", index->name, 0) == 0;
    *name = arena_format(arena, "%s%s", reserved ? "index_" : "", index->name);
    for (int64_t taken = 0;; *name = arena_format(arena, "%s_", *name)) {
        if (!sql_query_int(db, "SELECT count(*) FROM sqlite_schema WHERE name = $1 COLLATE NOCASE",
                           SQL_ARGS(sql_text(*name)), &taken, err)) {
            return false;
        }
        if (taken == 0) {
            return true;
        }
    }
}

const struct translator sqlite_translator = {write_table, write_index, sqlite_target_has_table,
                                             name_index};
