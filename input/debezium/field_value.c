#include "input/debezium/field_value.h"

#include "base/text.h"
#include "input/debezium/binary_text.h"
#include "input/debezium/new_snapshot.h"
#include "input/debezium/scan.h"

#include <inttypes.h>

static bool borrow(enum value_kind kind, struct slice text, struct value *value)
{
    *value = (struct value){kind, (uint32_t)text.size, .data = text.data};
    return text.size <= UINT32_MAX;
}

static bool keep(struct field_decoder *decoder, enum value_kind kind, struct buf *text,
                 struct value *value)
{
    const char *data = arena_copy(&decoder->arena, buf_text(text), text->size);
    return borrow(kind, (struct slice){data, text->size}, value);
}

static bool read_text(struct field_decoder *decoder, struct slice json, struct value *value)
{
    bool is_plain = json.data[0] == '"' && memchr(json.data, '\\', json.size) == NULL;
    return (is_plain ? borrow(VALUE_TEXT, json_unquoted(json), value)
                     : field_unescape(decoder, json) &&
                           keep(decoder, VALUE_TEXT, &decoder->string, value)) &&
           text_is_utf8(value->data, value->size);
}

static bool read_decimal_text(struct slice json, struct value *value)
{
    static const char *const words[][2] = {
        {"NAN", "NaN"}, {"POSITIVE_INFINITY", "Infinity"}, {"NEGATIVE_INFINITY", "-Infinity"}};
    struct slice text = json_unquoted(json);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (slice_equals(text, words[i][0])) {
            return borrow(VALUE_TEXT, (struct slice){words[i][1], strlen(words[i][1])}, value);
        }
    }
    struct scan scan = scan_of(text);
    (void)scan_value(&scan);
    return field_is_number(text) && scan_finish(&scan) && borrow(VALUE_DECIMAL, text, value);
}

static bool read_decimal(struct field_decoder *decoder, struct slice json, int64_t scale,
                         struct value *value)
{
    struct slice bytes;
    return field_unpack(decoder, json, &bytes) &&
           binary_text_decimal(&decoder->text, bytes, scale) &&
           keep(decoder, VALUE_DECIMAL, &decoder->text, value);
}

static bool read_variable_decimal(struct field_decoder *decoder, struct slice json,
                                  struct value *value)
{
    int64_t scale = 0;
    return json_to_int64(json_field(json, "scale"), &scale) &&
           read_decimal(decoder, json_field(json, "value"), scale, value);
}

/* A JSON column comes as a string, so an object is one of Debezium's own structures. */
static bool read_without_schema(struct field_decoder *decoder, struct slice json,
                                struct value *value)
{
    if (json.data[0] == '"') {
        return read_text(decoder, json, value);
    }
    if (json.data[0] == 't' || json.data[0] == 'f') {
        *value = (struct value){VALUE_BOOL, .boolean = json.data[0] == 't'};
        return true;
    }
    if (!field_is_number(json)) {
        return read_variable_decimal(decoder, json, value) ||
               (text_is_utf8(json.data, json.size) && borrow(VALUE_TEXT, json, value));
    }
    *value = (struct value){.kind = VALUE_INT};
    return json_to_int64(json, &value->integer) || borrow(VALUE_DECIMAL, json, value);
}

static bool read_integer(struct field_decoder *decoder, bool is_unsigned, struct slice json,
                         struct value *value)
{
    *value = (struct value){.kind = VALUE_INT};
    if (!json_to_int64(json, &value->integer)) {
        return false;
    }
    if (!is_unsigned || value->integer >= 0) {
        return true;
    }
    buf_add_format(&decoder->text, "%" PRIu64, (uint64_t)value->integer);
    return keep(decoder, VALUE_DECIMAL, &decoder->text, value);
}

/* A domain over bytea comes just as an unknown type does. */
static bool read_bytes(struct field_decoder *decoder, bool may_be_text, struct slice json,
                       struct value *value)
{
    struct slice bytes;
    if (!field_unpack(decoder, json, &bytes)) {
        return false;
    }
    bool is_text = may_be_text && memchr(bytes.data, '\0', bytes.size) == NULL &&
                   text_is_utf8(bytes.data, bytes.size);
    return keep(decoder, is_text ? VALUE_TEXT : VALUE_BYTES, &decoder->bytes, value);
}

bool field_decode_scalar(struct field_decoder *decoder, const struct field_type *type,
                         struct slice json, struct value *value)
{
    decoder->text.size = 0;
    switch (type->encoding) {
    case FIELD_NO_SCHEMA:
        return read_without_schema(decoder, json, value);
    case FIELD_BOOLEAN:
        *value = (struct value){VALUE_BOOL, .boolean = json.data[0] == 't'};
        return value->boolean || json.data[0] == 'f';
    case FIELD_INTEGER:
    case FIELD_UNSIGNED:
        return read_integer(decoder, type->encoding == FIELD_UNSIGNED, json, value);
    case FIELD_FLOAT:
        *value = (struct value){.kind = VALUE_FLOAT};
        return field_float(decoder, json, &value->real);
    case FIELD_TEXT:
        return read_text(decoder, json, value);
    case FIELD_BYTES:
    case FIELD_TEXT_AS_BYTES:
        return read_bytes(decoder, type->encoding == FIELD_TEXT_AS_BYTES, json, value);
    case FIELD_DECIMAL: /* It is a number under the converter's decimal.format=NUMERIC. */
        return field_is_number(json) ? borrow(VALUE_DECIMAL, json, value)
                                     : read_decimal(decoder, json, type->digits, value);
    case FIELD_VARIABLE_DECIMAL:
        return read_variable_decimal(decoder, json, value);
    case FIELD_DECIMAL_TEXT:
        return read_decimal_text(json, value);
    default:
        return field_write_text(decoder, type, json) &&
               keep(decoder, VALUE_TEXT, &decoder->text, value);
    }
}

static bool read_any(struct field_decoder *decoder, const struct field_type *type,
                     struct slice json, struct value *value)
{
    bool is_map = type->encoding == FIELD_HSTORE;
    if (!is_map && type->encoding != FIELD_ARRAY && type->encoding != FIELD_VECTOR) {
        return field_decode_scalar(decoder, type, json, value);
    }
    struct buf text = {0};
    bool ok = (is_map ? field_write_hstore(decoder, json, &text)
                      : field_write_array(decoder, type, json, &text)) &&
              keep(decoder, VALUE_TEXT, &text, value);
    buf_free(&text);
    return ok;
}

bool field_decode(struct field_decoder *decoder, const struct field_type *type, struct slice json,
                  struct value *value, struct error *err)
{
    if (json_is_null(json)) {
        *value = (struct value){.kind = VALUE_NULL};
        return true;
    }
    if (read_any(decoder, type, json, value)) {
        return true;
    }
    const struct field_type *inner = type->element != NULL ? type->element : type;
    if (inner->encoding == FIELD_REFUSED) {
        error_record(err, ERROR_INPUT, "%s", inner->refusal);
        return error_hint(err, "%s", inner->hint);
    }
    error_record(err, ERROR_INPUT, "its value cannot be decoded as %s",
                 type->encoding == FIELD_NO_SCHEMA ? "UTF-8" : type->name);
    return error_hint(err, "mend the value at the source, or add the column to the connector's "
                           "column.exclude.list; then " DEBEZIUM_NEW_SNAPSHOT_HINT);
}
