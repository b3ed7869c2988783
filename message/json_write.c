#include "message/json_write.h"

#include "base/text.h"
#include "base/timestamp.h"
#include "message/binary.h"
#include "message/carried_definition.h"
#include "message/statement_secrets.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Many JSON readers round a number above this. */
#define EXACT_IN_DOUBLE (INT64_C(1) << DBL_MANT_DIG)

static void write_bytes(struct buf *out, const struct value *value)
{
    buf_add_text(out, "{\"base64\":\"");
    binary_add_base64(out, value->data, value->size);
    buf_add_text(out, "\"}");
}

/* No JSON string can hold text that is not UTF-8; base64 at least keeps its bytes. */
static void write_text(struct buf *out, const struct value *value)
{
    if (text_is_utf8(value->data, value->size)) {
        text_add_json_sized(out, value->data, value->size);
    } else {
        write_bytes(out, value);
    }
}

static void write_float(struct buf *out, double real)
{
    struct real_text shown = text_from_real(real);
    if (isfinite(real)) {
        buf_add_format(out, "%s%s", shown.text, strpbrk(shown.text, ".e") ? "" : ".0");
    } else {
        buf_add_format(out, "\"%s\"", shown.text);
    }
}

static bool skip_one_of(const char **at, const char *end, char a, char b)
{
    bool found = *at < end && (**at == a || **at == b);
    *at += found;
    return found;
}

static bool skip_digits(const char **at, const char *end)
{
    const char *start = *at;
    while (*at < end && **at >= '0' && **at <= '9') {
        ++*at;
    }
    return *at > start;
}

/* A database's decimal can also be NaN, or be spelled ".5". */
static bool is_json_number(const char *at, size_t size)
{
    const char *end = at + size;
    skip_one_of(&at, end, '-', '-');
    if (!skip_one_of(&at, end, '0', '0') && !skip_digits(&at, end)) {
        return false;
    }
    if (skip_one_of(&at, end, '.', '.') && !skip_digits(&at, end)) {
        return false;
    }
    if (skip_one_of(&at, end, 'e', 'E')) {
        skip_one_of(&at, end, '+', '-');
        return skip_digits(&at, end) && at == end;
    }
    return at == end;
}

static void write_value(struct buf *out, const struct value *value)
{
    switch (value->kind) {
    case VALUE_ABSENT:
    case VALUE_NULL:
        buf_add_text(out, "null");
        break;
    case VALUE_BOOL:
        buf_add_text(out, value->boolean ? "true" : "false");
        break;
    case VALUE_INT:
        buf_add_format(out, "%" PRId64, value->integer);
        break;
    case VALUE_FLOAT:
        write_float(out, value->real);
        break;
    case VALUE_DECIMAL:
        if (is_json_number(value->data, value->size)) {
            buf_add(out, value->data, value->size);
        } else {
            write_text(out, value);
        }
        break;
    case VALUE_TEXT:
        write_text(out, value);
        break;
    case VALUE_BYTES:
        write_bytes(out, value);
        break;
    }
}

void json_write_values(struct buf *out, const struct table *table, const struct value *values)
{
    const char *separator = "";
    buf_add_char(out, '{');
    for (size_t i = 0; i < table->column_count; i++) {
        if (values[i].kind != VALUE_ABSENT) {
            buf_add_text(out, separator);
            text_add_json(out, table->columns[i].name);
            buf_add_char(out, ':');
            write_value(out, &values[i]);
            separator = ",";
        }
    }
    buf_add_char(out, '}');
}

static void write_member(struct buf *out, const char *name, const char *text)
{
    if (text != NULL && text[0] != '\0') {
        buf_add_format(out, ",\"%s\":", name);
        text_add_json(out, text);
    }
}

/* Only those on tables and their columns, which a reader of the rows needs. */
static void write_effects(struct buf *out, const struct schema_change *change)
{
    static const char *const kinds[EFFECT_KIND_MAX + 1] = {
        [EFFECT_TABLE_CREATED] = "table_created",   [EFFECT_TABLE_DROPPED] = "table_dropped",
        [EFFECT_TABLE_RENAMED] = "table_renamed",   [EFFECT_ROWS_REPLACED] = "rows_replaced",
        [EFFECT_ROWS_NOT_SENT] = "rows_not_sent",   [EFFECT_TABLE_ALTERED] = "table_altered",
        [EFFECT_COLUMN_ADDED] = "column_added",     [EFFECT_COLUMN_DROPPED] = "column_dropped",
        [EFFECT_COLUMN_RENAMED] = "column_renamed", [EFFECT_COLUMN_RETYPED] = "column_retyped",
    };
    size_t count = 0;
    for (size_t i = 0; i < change->effect_count; i++) {
        const struct schema_effect *effect = &change->effects[i];
        if (kinds[effect->kind] != NULL) {
            buf_add_format(out, "%s{\"kind\":\"%s\"", count++ == 0 ? ",\"effects\":[" : ",",
                           kinds[effect->kind]);
            write_member(out, "table", effect->table);
            write_member(out, effect->kind >= EFFECT_COLUMN_ADDED ? "column" : "name",
                         effect->name);
            write_member(out, "new_name", effect->new_name);
            buf_add_char(out, '}');
        }
    }
    buf_add_text(out, count > 0 ? "]" : "");
}

static void write_schema_change(struct buf *out, const struct schema_change *change)
{
    buf_add_format(out, "{\"op\":\"%s\"", change_op_name(CHANGE_SCHEMA));
    const char *statement = change->statement != NULL ? change->statement : "";
    size_t size = statement_shown_size(statement);
    struct buf shown = {0};
    buf_add(&shown, statement, size);
    buf_add_text(&shown, statement[size] != '\0' ? STATEMENT_ELLIPSIS : "");
    write_member(out, "statement", buf_text(&shown));
    buf_free(&shown);
    write_member(out, "role", change->role);
    write_member(out, "refusal", change->refusal);
    write_effects(out, change);
    buf_add_char(out, '}');
}

static bool has_undecoded_column(const struct table *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (type_has_no_schema(table->columns[i].type)) {
            return true;
        }
    }
    return false;
}

void json_write_change(struct buf *out, const struct change *change)
{
    if (change->schema != NULL) {
        write_schema_change(out, change->schema);
        return;
    }
    buf_add_format(out, "{\"op\":\"%s\",\"table\":", change_op_name(change->op));
    text_add_json(out, change->table->name);
    if (has_undecoded_column(change->table)) {
        buf_add_text(out, ",\"undecoded\":true");
    }
    if (change->partition) {
        buf_add_text(out, ",\"partition\":");
        text_add_json(out, change->partition->name);
        buf_add_text(out, ",\"condition\":");
        text_add_json(out, change->partition->condition);
    }
    if (change->key) {
        buf_add_text(out, ",\"key\":");
        json_write_values(out, change->table, change->key);
    }
    if (change->row) {
        buf_add_text(out, ",\"row\":");
        json_write_values(out, change->table, change->row);
    }
    buf_add_char(out, '}');
}

void json_write_line_start(struct buf *out, lsn_t lsn, int64_t time_us)
{
    if (lsn == LSN_NONE) {
        buf_add_text(out, "{\"more\":true");
    } else {
        const char *quote = lsn > EXACT_IN_DOUBLE ? "\"" : "";
        buf_add_format(out, "{\"lsn\":%s%" PRI_LSN "%s", quote, lsn, quote);
        if (time_us != 0) {
            buf_add_format(out, ",\"time\":\"%s\"", timestamp_iso(time_us).text);
        }
    }
}

void json_write_line(struct buf *out, lsn_t lsn, int64_t time_us, const struct change *changes,
                     size_t count)
{
    json_write_line_start(out, lsn, time_us);
    for (size_t i = 0; i < count; i++) {
        buf_add_text(out, i == 0 ? ",\"changes\":[" : ",");
        json_write_change(out, &changes[i]);
    }
    buf_add_text(out, count > 0 ? "]}\n" : "}\n");
}
