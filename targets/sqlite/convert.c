#include "targets/sqlite/convert.h"

#include "base/mem.h"
#include "base/text.h"
#include "message/binary.h"
#include "targets/money.h"
#include "targets/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SHOWN_DIGITS 60U

/* SQLite's own rules, in its order. */
enum affinity convert_affinity(const char *declared_type, bool strict)
{
    static const struct {
        const char *part;
        enum affinity affinity;
    } rules[] = {
        {"INT", AFFINITY_NUMERIC}, {"CHAR", AFFINITY_TEXT}, {"CLOB", AFFINITY_TEXT},
        {"TEXT", AFFINITY_TEXT},   {"BLOB", AFFINITY_NONE}, {"REAL", AFFINITY_REAL},
        {"FLOA", AFFINITY_REAL},   {"DOUB", AFFINITY_REAL},
    };
    if (declared_type[0] == '\0' || (strict && strcasecmp(declared_type, "ANY") == 0)) {
        return AFFINITY_NONE;
    }
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (strcasestr(declared_type, rules[i].part) != NULL) {
            return rules[i].affinity;
        }
    }
    return AFFINITY_NUMERIC;
}

enum text_form convert_text_form(const char *source_type)
{
    static const struct {
        const char *name;
        enum text_form form;
    } types[] = {
        {"boolean", FORM_BOOLEAN}, {"bool", FORM_BOOLEAN},     {"bytea", FORM_BYTEA},
        {"real", FORM_FLOAT},      {"float4", FORM_FLOAT},     {"double precision", FORM_FLOAT},
        {"float8", FORM_FLOAT},    {"smallint", FORM_DECIMAL}, {"int2", FORM_DECIMAL},
        {"integer", FORM_DECIMAL}, {"int4", FORM_DECIMAL},     {"bigint", FORM_DECIMAL},
        {"int8", FORM_DECIMAL},    {"numeric", FORM_DECIMAL},  {"oid", FORM_DECIMAL},
    };
    if (money_is_type(source_type)) {
        return FORM_MONEY;
    }
    if (strchr(source_type, '[') != NULL) {
        return FORM_TEXT;
    }
    size_t size = strcspn(source_type, "(");
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strlen(types[i].name) == size && strncmp(source_type, types[i].name, size) == 0) {
            return types[i].form;
        }
    }
    return FORM_TEXT;
}

static bool become_int(struct value *value, int64_t integer)
{
    *value = (struct value){.kind = VALUE_INT, .integer = integer};
    return true;
}

static bool become_float(struct value *value, double real)
{
    *value = (struct value){.kind = VALUE_FLOAT, .real = real};
    return true;
}

static bool become_scratch(struct value *value, enum value_kind kind, struct buf *scratch)
{
    *value =
        (struct value){.kind = kind, .size = (uint32_t)scratch->size, .data = buf_text(scratch)};
    return true;
}

static bool refuse_number(const struct value *value, const char *why, struct error *err)
{
    bool cut = value->size > SHOWN_DIGITS;
    error_record(err, ERROR_FAILED, "the number %.*s%s %s", (int)(cut ? SHOWN_DIGITS : value->size),
                 value->data, cut ? "..." : "", why);
    return error_hint(err, "declare the column as TEXT in the target, which keeps every digit");
}

/* `value` is text that spells `number`. SQLite's own reading of it is not always the nearest
 * double, so it never gets to do one. */
static bool convert_number(struct value *value, const struct number *number, enum affinity affinity,
                           struct buf *scratch, struct error *err)
{
    int64_t integer = 0;
    bool is_integer = affinity != AFFINITY_REAL && number_to_int64(number, &integer);
    if (is_integer && (number->plain || affinity == AFFINITY_NUMERIC)) {
        return become_int(value, integer);
    }
    buf_add(scratch, value->data, value->size);
    double real = strtod(buf_text(scratch), NULL);
    if (affinity == AFFINITY_REAL) {
        return isinf(real) ? refuse_number(value, "is too large for a REAL", err)
                           : become_float(value, real);
    }
    if (number_survives_as(number, real)) {
        return become_float(value, real);
    }
    if (is_integer) {
        return become_int(value, integer);
    }
    return affinity == AFFINITY_NONE || refuse_number(value, "would be rounded", err);
}

static bool convert_bytea(struct value *value, struct buf *scratch, struct error *err)
{
    size_t size = 0;
    if (value->size < 2 || memcmp(value->data, "\\x", 2) != 0 ||
        !binary_from_hex(value->data, value->size, buf_reserve(scratch, value->size / 2), &size)) {
        error_record(err, ERROR_FAILED, "the bytea value is not \\x and pairs of hex digits");
        return error_hint(err, "set bytea_output = hex at the source");
    }
    scratch->size += size;
    return become_scratch(value, VALUE_BYTES, scratch);
}

static bool convert_text(struct value *value, enum text_form form, enum affinity affinity,
                         struct buf *scratch, struct error *err)
{
    if (form == FORM_BYTEA) {
        return convert_bytea(value, scratch, err);
    }
    if (form == FORM_BOOLEAN && (value_spells(value, "t") || value_spells(value, "f"))) {
        return become_int(value, value_spells(value, "t"));
    }
    /* Text in cents is stored as PostgreSQL writes it, $1,234.50, and keys must match it. */
    if (form == FORM_MONEY && affinity == AFFINITY_TEXT &&
        money_has_cents(value->data, value->size)) {
        return !money_to_counts(value->data, value->size, MONEY_PINNED_SCALE, scratch) ||
               become_scratch(value, VALUE_TEXT, scratch);
    }
    bool is_number = form == FORM_FLOAT || form == FORM_DECIMAL || form == FORM_MONEY;
    if (affinity == AFFINITY_TEXT || (affinity == AFFINITY_NONE && !is_number)) {
        return true;
    }
    struct number number;
    if (number_parse(value->data, value->size, &number)) {
        /* A float's text stands for the nearest double, so reading it loses nothing. */
        return convert_number(value, &number, form == FORM_FLOAT ? AFFINITY_REAL : affinity,
                              scratch, err);
    }
    if (is_number && (value_spells(value, "Infinity") || value_spells(value, "-Infinity"))) {
        return become_float(value, value->data[0] == '-' ? -HUGE_VAL : HUGE_VAL);
    }
    return true;
}

bool convert_value(struct value *value, enum text_form form, enum affinity affinity,
                   struct buf *scratch, struct error *err)
{
    scratch->size = 0;
    switch (value->kind) {
    case VALUE_BOOL:
        return become_int(value, value->boolean);
    case VALUE_INT:
        /* As a key, it has to be rounded just as it was when it was stored. */
        return affinity != AFFINITY_REAL || become_float(value, (double)value->integer);
    case VALUE_FLOAT:
        /* SQLite would write only 15 digits, and would store NaN as NULL. */
        if (affinity == AFFINITY_TEXT || isnan(value->real)) {
            struct real_text text = text_from_real(value->real);
            buf_add_text(scratch, text.text);
            return become_scratch(value, VALUE_TEXT, scratch);
        }
        return true;
    case VALUE_DECIMAL:
        value->kind = VALUE_TEXT;
        return convert_text(value, form == FORM_FLOAT ? form : FORM_DECIMAL, affinity, scratch,
                            err);
    case VALUE_TEXT:
        return convert_text(value, form, affinity, scratch, err);
    default:
        return true;
    }
}
