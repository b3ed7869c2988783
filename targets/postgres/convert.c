#include "targets/postgres/convert.h"

#include "base/text.h"
#include "message/binary.h"
#include "message/carried_definition.h"
#include "targets/money.h"
#include "targets/no_schema.h"
#include "targets/number.h"
#include "targets/postgres/moment.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SHOWN_DIGITS 60U
#define MODIFIER_OFFSET 4 /* Added to a length or a precision in its typmod. */
#define NAME_BYTES 63U
#define SECOND_DIGITS 6

static bool refuse(const struct pg_column *column, const char *what, struct error *err)
{
    error_record(err, ERROR_FAILED, "type %s cannot hold %s", column->declared_type, what);
    return error_hint(err, "change the target column's type, or skip this transaction");
}

static bool refuse_rounding(const struct pg_column *column, const char *text, size_t size,
                            struct error *err)
{
    bool cut = size > SHOWN_DIGITS;
    error_record(err, ERROR_FAILED, "type %s cannot hold every digit of %.*s%s",
                 column->declared_type, (int)(cut ? SHOWN_DIGITS : size), text, cut ? "..." : "");
    return error_hint(err, "give the target column a wider type, such as numeric");
}

/* The precision is in the high half of the modifier; the scale is its low 11 bits, signed. */
static bool fits_numeric(const char *text, size_t size, int modifier)
{
    int precision = (modifier - MODIFIER_OFFSET) >> 16;
    int scale = (((modifier - MODIFIER_OFFSET) & 0x7FF) ^ 0x400) - 0x400;
    struct number number;
    return !number_parse(text, size, &number) || number.digit_count == 0 ||
           (-number.exponent <= scale &&
            (int64_t)number.digit_count + number.exponent <= precision - scale);
}

/* Whether only zeros follow the first `allowed` digits after the point. */
static bool fits_fraction(const char *text, size_t size, int allowed)
{
    const char *at = memchr(text, '.', size);
    for (int digits = 0; at != NULL && ++at < text + size && isdigit((unsigned char)*at);) {
        if (++digits > allowed && *at != '0') {
            return false;
        }
    }
    return true;
}

static size_t count_characters(const char *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++) {
        count += (text[i] & 0xC0) != 0x80;
    }
    return count;
}

static bool check_seconds(const struct pg_column *column, const char *text, size_t size,
                          struct error *err)
{
    /* An interval keeps its fields in the high half; no precision reads as 0xFFFF. */
    int digits = column->modifier & 0xFFFF;
    return fits_fraction(text, size, digits < SECOND_DIGITS ? digits : SECOND_DIGITS) ||
           refuse(column, "such a precise fraction of a second", err);
}

static bool check_date_order(const char *text, size_t size, struct error *err)
{
    if (!pg_moment_is_ambiguous(text, size)) {
        return true;
    }
    error_record(err, ERROR_FAILED, "the date %.*s does not show which number is the month",
                 (int)(size < SHOWN_DIGITS ? size : SHOWN_DIGITS), text);
    return error_hint(err, "have the source write dates as YYYY-MM-DD; for this one, make the "
                           "target column text, or skip this transaction");
}

static bool check_moment(const struct pg_column *column, const char *text, size_t size,
                         struct error *err)
{
    struct pg_moment moment = pg_moment_read(text, size);
    if (column->family == PG_DATE && moment.has_time_of_day) {
        return refuse(column, "a time of day", err);
    }
    if ((column->family == PG_TIME || column->family == PG_TIMETZ) && moment.has_date) {
        return refuse(column, "a date", err);
    }
    if (column->family != PG_TIMETZ && moment.has_zone) {
        return refuse(column, "a time zone other than UTC", err);
    }
    return column->family == PG_DATE || check_seconds(column, text, size, err);
}

/* The server refuses some of these too, but without naming the column, and not in a key. */
static bool check_scalar(const struct pg_column *column, const char *text, size_t size,
                         struct error *err)
{
    int modifier = column->modifier;
    switch (column->family) {
    case PG_NUMERIC:
        return modifier < 0 || fits_numeric(text, size, modifier) ||
               refuse_rounding(column, text, size, err);
    case PG_MONEY:
        return fits_fraction(text, size, MONEY_PINNED_SCALE) ||
               refuse_rounding(column, text, size, err);
    case PG_DATE:
    case PG_TIMESTAMP:
        return check_date_order(text, size, err) && check_moment(column, text, size, err);
    case PG_TIME:
    case PG_TIMETZ:
        return check_moment(column, text, size, err);
    case PG_TIMESTAMPTZ:
        return check_date_order(text, size, err) && check_seconds(column, text, size, err);
    case PG_INTERVAL:
        return check_seconds(column, text, size, err);
    case PG_VARCHAR:
    case PG_PADDED:
        while (column->family == PG_PADDED && size > 0 && text[size - 1] == ' ') {
            size--;
        }
        return modifier < 0 ||
               (column->takes_any_bytes ? size : count_characters(text, size)) <=
                   (size_t)(modifier - MODIFIER_OFFSET) ||
               refuse(column, "text that long", err);
    case PG_BITS:
    case PG_VARBIT:
        return modifier < 0 || size == (size_t)modifier ||
               (size > 0 && isalpha((unsigned char)text[0])) || /* Another notation. */
               (column->family == PG_VARBIT && size < (size_t)modifier) ||
               refuse(column, "that number of bits", err);
    case PG_NAME:
        return size <= NAME_BYTES || refuse(column, "text that long", err);
    case PG_CHAR:
        return size <= 1 || (size == 4 && text[0] == '\\') || refuse(column, "text that long", err);
    default:
        return true;
    }
}

/* Checks each element of an array's text. Whatever is malformed is left to the server. */
static bool check_elements(const struct pg_column *column, const char *text, size_t size,
                           struct error *err)
{
    struct buf element = {0};
    const char *end = text + size;
    const char *at = memchr(text, '{', size);
    bool in_quotes = false;
    bool was_quoted = false;
    bool ok = true;
    for (; ok && at != NULL && at < end; at++) {
        if (*at == '\\' && at + 1 < end) {
            buf_add_char(&element, *++at);
        } else if (*at == '"') {
            in_quotes = !in_quotes;
            was_quoted = true;
        } else if (!in_quotes && (*at == ',' || *at == '}')) {
            const char *value = buf_text(&element);
            ok = (!was_quoted && strcasecmp(value, "NULL") == 0) ||
                 check_scalar(column, value, element.size, err);
            element.size = 0;
            was_quoted = false;
        } else if (in_quotes || (*at != '{' && !isspace((unsigned char)*at))) {
            buf_add_char(&element, *at);
        }
    }
    buf_free(&element);
    return ok;
}

/* An integer column reads neither 1e3 nor 1.0. */
static bool add_whole(const struct pg_column *column, const char *text, size_t size,
                      struct buf *out, struct error *err)
{
    struct number number;
    int64_t integer = 0;
    if (!number_parse(text, size, &number) || number.plain) {
        buf_add(out, text, size);
    } else if (number_to_int64(&number, &integer)) {
        buf_add_format(out, "%" PRId64, integer);
    } else {
        return refuse_rounding(column, text, size, err);
    }
    return true;
}

static bool add_checked(const struct pg_column *column, const char *text, size_t size,
                        struct buf *out, struct error *err)
{
    if (column->family == PG_INTEGER && !column->is_array) {
        return add_whole(column, text, size, out, err);
    }
    size_t start = out->size;
    if (column->family != PG_MONEY) {
        buf_add(out, text, size);
    } else if (money_to_counts(text, size, column->money_scale, out)) {
        text = buf_text(out) + start;
        size = out->size - start;
    } else {
        return refuse_rounding(column, text, size, err);
    }
    if (column->is_array) {
        return column->family == PG_OTHER || check_elements(column, text, size, err);
    }
    return check_scalar(column, text, size, err);
}

static bool add_float(const struct pg_column *column, double real, struct buf *out,
                      struct error *err)
{
    /* Past 2^53 the shortest form is a neighbour of the integer that the double is. */
    if (column->family == PG_INTEGER && real == trunc(real) && fabs(real) < 0x1p63) {
        buf_add_format(out, "%" PRId64, (int64_t)real);
        return true;
    }
    struct real_text number = text_from_real(real);
    return add_checked(column, number.text, strlen(number.text), out, err);
}

static bool add_integer(const struct pg_column *column, int64_t integer, struct buf *out,
                        struct error *err)
{
    if (column->family == PG_MONEY) {
        char text[32];
        size_t size = (size_t)snprintf(text, sizeof text, "%" PRId64, integer);
        return add_checked(column, text, size, out, err);
    }
    size_t start = out->size;
    buf_add_format(out, "%" PRId64, integer);
    return check_scalar(column, out->data + start, out->size - start, err);
}

static bool add_boolean(const struct pg_column *column, bool boolean, struct buf *out,
                        struct error *err)
{
    if (column->family == PG_INTEGER || column->family == PG_NUMERIC ||
        column->family == PG_FLOAT) {
        return add_integer(column, boolean, out, err);
    }
    const char *text = boolean ? "true" : "false";
    return add_checked(column, text, strlen(text), out, err);
}

/* Text is taken for bytea's own notation unless its source says that it is text or a SQLite blob.
 */
static bool spells_bytea(const char *source_type, const struct value *value)
{
    return value->kind == VALUE_TEXT && value->size >= 2 && memcmp(value->data, "\\x", 2) == 0 &&
           strcasecmp(source_type, "text") != 0 && strcasecmp(source_type, "blob") != 0;
}

static bool add_bytea(const struct pg_column *column, const char *source_type,
                      const struct value *value, struct buf *out, struct error *err)
{
    if (value->kind != VALUE_BYTES && value->kind != VALUE_TEXT) {
        return refuse(column, value->kind == VALUE_BOOL ? "a boolean" : "a number", err);
    }
    if (spells_bytea(source_type, value) && memchr(value->data, '\0', value->size) == NULL) {
        buf_add(out, value->data, value->size);
        return true;
    }
    buf_add_text(out, "\\x");
    binary_add_hex(out, value->data, value->size);
    return true;
}

static enum column_purpose purpose_of(const struct pg_column *column)
{
    switch (column->family) {
    case PG_INTEGER:
    case PG_NUMERIC:
    case PG_MONEY:
        return PURPOSE_NUMBER;
    case PG_FLOAT:
        return PURPOSE_FLOAT;
    case PG_BITS:
    case PG_VARBIT:
    case PG_BYTEA:
        return PURPOSE_BYTES;
    case PG_DATE:
    case PG_TIME:
    case PG_TIMETZ:
    case PG_TIMESTAMP:
    case PG_TIMESTAMPTZ:
    case PG_INTERVAL:
        return PURPOSE_TIME;
    default:
        return text_equal(column->type, "boolean") || text_equal(column->type, "oid")
                   ? PURPOSE_NUMBER
                   : PURPOSE_TEXT;
    }
}

static bool add_value(const struct pg_column *column, const char *source_type,
                      const struct value *value, struct buf *out, struct error *err)
{
    if (type_has_no_schema(source_type) &&
        !no_schema_check(value, source_type, purpose_of(column), err)) {
        return false;
    }
    if (column->family == PG_BYTEA && !column->is_array) {
        return add_bytea(column, source_type, value, out, err);
    }
    switch (value->kind) {
    case VALUE_BOOL:
        return add_boolean(column, value->boolean, out, err);
    case VALUE_INT:
        return add_integer(column, value->integer, out, err);
    case VALUE_FLOAT:
        return add_float(column, value->real, out, err);
    case VALUE_BYTES:
        if (column->family == PG_OTHER && text_equal(source_type, TYPE_BYTES_OR_TEXT)) {
            break;
        }
        return refuse(column, "a binary value", err);
    default:
        break;
    }
    if (memchr(value->data, '\0', value->size) != NULL) {
        return refuse(column, "text with a NUL character", err);
    }
    if (!column->takes_any_bytes && !text_is_utf8(value->data, value->size)) {
        return refuse(column, "text that is not UTF-8", err);
    }
    return add_checked(column, value->data, value->size, out, err);
}

bool pg_convert(const struct pg_column *column, const char *source_type, const struct value *value,
                struct buf *out, struct error *err)
{
    return add_value(column, source_type, value, out, err) ||
           error_wrap(err, "column \"%s\"", column->name);
}
