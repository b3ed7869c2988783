#include "targets/receiver/row_json.h"

#include "base/text.h"
#include "message/binary.h"
#include "message/carried_definition.h"
#include "message/json_write.h"
#include "targets/no_schema.h"
#include "targets/sqlite/convert.h"

struct row_json {
    struct table table; /* Without its rowid. */
    bool is_counter;
    enum text_form *forms;
    struct value *key; /* Room for one change. */
    struct value *row;
};

static bool ends_with_column(const struct table *table, const char *name)
{
    return table->column_count > 0 &&
           text_equal(table->columns[table->column_count - 1].name, name);
}

struct row_json *row_json_new(const struct table *table, struct arena *arena)
{
    size_t count = table->column_count - (ends_with_column(table, TABLE_ROWID_COLUMN) ? 1 : 0);
    struct row_json *json = arena_alloc(arena, 1, sizeof *json);
    *json = (struct row_json){
        .table = {table->name, table->columns, count, table->id},
        .is_counter = count == 1 && ends_with_column(table, TABLE_COUNTER_COLUMN),
        .forms = arena_alloc(arena, count + 1, sizeof *json->forms),
        .key = arena_alloc(arena, count + 1, sizeof *json->key),
        .row = arena_alloc(arena, count + 1, sizeof *json->row),
    };
    for (size_t i = 0; i < count; i++) {
        json->forms[i] = convert_text_form(table->columns[i].type);
    }
    return json;
}

static bool check_value(const struct table *table, const struct value *values, size_t column,
                        struct error *err)
{
    return values == NULL ||
           no_schema_check(&values[column], table->columns[column].type, PURPOSE_TEXT, err) ||
           error_wrap(err, "table %s, column \"%s\"", table->name, table->columns[column].name);
}

/* Other values without a schema go out marked as undecoded. These would read back as strings. */
bool row_json_check(const struct row_json *json, const struct change *change, struct error *err)
{
    const struct table *table = &json->table;
    bool ok = true;
    for (size_t i = 0; ok && i < table->column_count; i++) {
        ok = !text_equal(table->columns[i].type, TYPE_NO_SCHEMA_NESTED) ||
             (check_value(table, change->key, i, err) && check_value(table, change->row, i, err));
    }
    return ok;
}

static struct value bytes_of(struct value text, struct arena *arena)
{
    size_t size = 0;
    char *bytes = arena_alloc(arena, text.size + 1, 1);
    return text.size >= 2 && text.data[0] == '\\' &&
                   binary_from_hex(text.data, text.size, bytes, &size)
               ? (struct value){.kind = VALUE_BYTES, .size = (uint32_t)size, .data = bytes}
               : text;
}

static struct value typed(struct value text, enum text_form form, struct arena *arena)
{
    switch (form) {
    case FORM_BOOLEAN:
        return text.size == 1 && (text.data[0] == 't' || text.data[0] == 'f')
                   ? (struct value){.kind = VALUE_BOOL, .boolean = text.data[0] == 't'}
                   : text;
    case FORM_BYTEA:
        return bytes_of(text, arena);
    case FORM_FLOAT:
    case FORM_DECIMAL:
    case FORM_MONEY:
        text.kind = VALUE_DECIMAL; /* One that JSON cannot spell is written as a string. */
        return text;
    default:
        return text;
    }
}

static const struct value *convert(const struct row_json *json, const struct value *given,
                                   struct value *room, struct arena *arena)
{
    for (size_t i = 0; given != NULL && i < json->table.column_count; i++) {
        room[i] = given[i].kind == VALUE_TEXT ? typed(given[i], json->forms[i], arena) : given[i];
    }
    return given != NULL ? room : NULL;
}

void row_json_write(const struct row_json *json, const struct change *change, struct buf *out)
{
    out->size = 0;
    if (json->is_counter) {
        return;
    }
    struct arena arena = {0};
    struct change converted = *change;
    converted.table = &json->table;
    converted.key = convert(json, change->key, json->key, &arena);
    converted.row = convert(json, change->row, json->row, &arena);
    json_write_change(out, &converted);
    arena_free(&arena);
}
