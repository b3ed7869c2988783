#include "input/debezium/field_value.h"

#include "base/text.h"
#include "input/debezium/binary_text.h"
#include "input/debezium/scan.h"
#include "input/debezium/time_text.h"
#include "message/binary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

void field_decoder_free(struct field_decoder *decoder)
{
    arena_free(&decoder->arena);
    buf_free(&decoder->text);
    buf_free(&decoder->string);
    buf_free(&decoder->bytes);
}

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

static bool is_number(struct slice json)
{
    return json.size > 0 && (json.data[0] == '-' || (json.data[0] >= '0' && json.data[0] <= '9'));
}

/* Into `decoder->string`. */
static bool unescape(struct field_decoder *decoder, struct slice json)
{
    struct scan scan = scan_of(json);
    decoder->string.size = 0;
    scan_string(&scan, false, &decoder->string);
    return !scan.bad;
}

/* The same for a string that is then read up to its NUL. */
static const char *word_of(struct field_decoder *decoder, struct slice json)
{
    bool ok = unescape(decoder, json) && strlen(buf_text(&decoder->string)) == decoder->string.size;
    return ok ? decoder->string.data : "";
}

static bool unpack(struct field_decoder *decoder, struct slice json, struct slice *bytes)
{
    if (!unescape(decoder, json)) {
        return false;
    }
    decoder->bytes.size = 0;
    char *room = buf_reserve(&decoder->bytes, decoder->string.size + 1);
    bool ok =
        binary_from_base64(decoder->string.data, decoder->string.size, room, &decoder->bytes.size);
    *bytes = (struct slice){room, decoder->bytes.size};
    return ok;
}

static bool read_text(struct field_decoder *decoder, struct slice json, struct value *value)
{
    bool is_plain = json.data[0] == '"' && memchr(json.data, '\\', json.size) == NULL;
    return (is_plain
                ? borrow(VALUE_TEXT, json_unquoted(json), value)
                : unescape(decoder, json) && keep(decoder, VALUE_TEXT, &decoder->string, value)) &&
           text_is_utf8(value->data, value->size);
}

static bool read_float(struct field_decoder *decoder, struct slice json, double *real)
{
    decoder->string.size = 0;
    struct slice text = json_unquoted(json);
    if (!is_number(json) && !slice_equals(text, "NaN") && !slice_equals(text, "Infinity") &&
        !slice_equals(text, "-Infinity")) {
        return false;
    }
    buf_add(&decoder->string, text.data, text.size);
    *real = strtod(buf_text(&decoder->string), NULL);
    return !is_number(json) || !isinf(*real);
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
    return is_number(text) && scan_finish(&scan) && borrow(VALUE_DECIMAL, text, value);
}

static bool read_decimal(struct field_decoder *decoder, struct slice json, int64_t scale,
                         struct value *value)
{
    struct slice bytes;
    return unpack(decoder, json, &bytes) && binary_text_decimal(&decoder->text, bytes, scale) &&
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
    if (!is_number(json)) {
        return read_variable_decimal(decoder, json, value) ||
               (text_is_utf8(json.data, json.size) && borrow(VALUE_TEXT, json, value));
    }
    *value = (struct value){.kind = VALUE_INT};
    return json_to_int64(json, &value->integer) || borrow(VALUE_DECIMAL, json, value);
}

static bool write_point(struct field_decoder *decoder, struct slice json)
{
    double x = 0;
    double y = 0;
    bool ok = read_float(decoder, json_field(json, "x"), &x) &&
              read_float(decoder, json_field(json, "y"), &y);
    buf_add_format(&decoder->text, "(%s,%s)", text_from_real(x).text, text_from_real(y).text);
    return ok;
}

/* With "extensions" it is one of PostgreSQL's own shapes, which has another text. */
static bool write_geometry(struct field_decoder *decoder, struct slice json)
{
    struct slice bytes;
    struct slice given = json_field(json, "srid");
    int64_t srid = 0;
    return json_is_null(json_field(json, "extensions")) &&
           (json_is_null(given) || json_to_int64(given, &srid)) &&
           unpack(decoder, json_field(json, "wkb"), &bytes) &&
           binary_text_geometry(&decoder->text, bytes, srid);
}

/* The types whose values are text in PostgreSQL's form. */
static bool write_text(struct field_decoder *decoder, const struct field_type *type,
                       struct slice json)
{
    struct buf *out = &decoder->text;
    struct slice bytes = {0};
    int64_t count = 0;
    bool ok = false;
    switch (type->encoding) {
    case FIELD_BIT:
        buf_add_char(out, json.data[0] == 't' ? '1' : '0');
        return json.data[0] == 't' || json.data[0] == 'f';
    case FIELD_BITS:
        ok = unpack(decoder, json, &bytes);
        binary_text_bits(out, bytes, (size_t)type->digits);
        return ok;
    case FIELD_DATE:
        return json_to_int64(json, &count) && time_text_date(out, count);
    case FIELD_TIME:
        ok = json_to_int64(json, &count);
        time_text_clock(out, count, (int)type->digits);
        return ok;
    case FIELD_TIMESTAMP:
        return json_to_int64(json, &count) && time_text_timestamp(out, count, (int)type->digits);
    case FIELD_ISO:
    case FIELD_ISO_ZONED:
        return time_text_iso(out, word_of(decoder, json), type->encoding == FIELD_ISO_ZONED);
    case FIELD_ISO_INTERVAL:
        return time_text_interval(out, word_of(decoder, json));
    case FIELD_POINT:
        return write_point(decoder, json);
    case FIELD_GEOMETRY:
        return write_geometry(decoder, json);
    default:
        return false;
    }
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
    if (!unpack(decoder, json, &bytes)) {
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
        return read_float(decoder, json, &value->real);
    case FIELD_TEXT:
        return read_text(decoder, json, value);
    case FIELD_BYTES:
    case FIELD_TEXT_AS_BYTES:
        return read_bytes(decoder, type->encoding == FIELD_TEXT_AS_BYTES, json, value);
    case FIELD_DECIMAL: /* It is a number under the converter's decimal.format=NUMERIC. */
        return is_number(json) ? borrow(VALUE_DECIMAL, json, value)
                               : read_decimal(decoder, json, type->digits, value);
    case FIELD_VARIABLE_DECIMAL:
        return read_variable_decimal(decoder, json, value);
    case FIELD_DECIMAL_TEXT:
        return read_decimal_text(json, value);
    default:
        return write_text(decoder, type, json) && keep(decoder, VALUE_TEXT, &decoder->text, value);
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
                           "column.exclude.list; then take a new snapshot");
}
