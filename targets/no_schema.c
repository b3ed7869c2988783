#include "targets/no_schema.h"

#include "base/mem.h"
#include "base/text.h"
#include "message/carried_definition.h"
#include "targets/number.h"

#include <ctype.h>
#include <string.h>

#define SCHEMAS_HINT                                                                               \
    "set value.converter.schemas.enable=true and key.converter.schemas.enable=true in the "        \
    "connector, and start again from a new snapshot"

/* The first that a type contains decides: INTERVAL and POINT are no integers, and ENUM no number.
 */
enum column_purpose no_schema_sqlite_purpose(const char *declared_type)
{
    static const struct {
        const char *part;
        enum column_purpose purpose;
    } rules[] = {
        {"CHAR", PURPOSE_TEXT},   {"CLOB", PURPOSE_TEXT},     {"ENUM", PURPOSE_TEXT},
        {"JSON", PURPOSE_TEXT},   {"UUID", PURPOSE_TEXT},     {"TEXT", PURPOSE_UNKNOWN},
        {"DATE", PURPOSE_TIME},   {"TIME", PURPOSE_TIME},     {"INTERVAL", PURPOSE_TIME},
        {"BLOB", PURPOSE_BYTES},  {"BINARY", PURPOSE_BYTES},  {"BYTE", PURPOSE_BYTES},
        {"BIT", PURPOSE_BYTES},   {"POINT", PURPOSE_UNKNOWN}, {"REAL", PURPOSE_FLOAT},
        {"FLOA", PURPOSE_FLOAT},  {"DOUB", PURPOSE_FLOAT},    {"INT", PURPOSE_NUMBER},
        {"NUM", PURPOSE_NUMBER},  {"DEC", PURPOSE_NUMBER},    {"MONEY", PURPOSE_NUMBER},
        {"BOOL", PURPOSE_NUMBER}, {"YEAR", PURPOSE_NUMBER},   {"SERIAL", PURPOSE_NUMBER},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (strcasestr(declared_type, rules[i].part) != NULL) {
            return rules[i].purpose;
        }
    }
    return PURPOSE_UNKNOWN;
}

/* As the converter writes it: padded, and in the standard alphabet. */
static bool may_be_base64(const struct value *text)
{
    size_t size = text->size;
    if (size == 0 || size % 4 != 0) {
        return false;
    }
    for (int i = 0; i < 2; i++) {
        size -= text->data[size - 1] == '=';
    }
    while (size > 0 && (isalnum((unsigned char)text->data[size - 1]) ||
                        text->data[size - 1] == '+' || text->data[size - 1] == '/')) {
        size--;
    }
    return size == 0;
}

static bool is_certain_text(const struct value *text, enum column_purpose purpose)
{
    struct number number;
    switch (purpose) {
    case PURPOSE_TEXT: /* Declared a string, so only padding tells of a mistake. */
        return !may_be_base64(text) || text->data[text->size - 1] != '=';
    case PURPOSE_FLOAT:
    case PURPOSE_NUMBER:
        return (number_parse(text->data, text->size, &number) && !may_be_base64(text)) ||
               value_spells(text, "NaN") || value_spells(text, "-Infinity") ||
               (purpose == PURPOSE_FLOAT && value_spells(text, "Infinity"));
    case PURPOSE_TIME:
        return !may_be_base64(text) || value_spells(text, "infinity");
    case PURPOSE_BYTES:
        return false;
    default:
        return !may_be_base64(text);
    }
}

bool no_schema_check(const struct value *value, const char *source_type,
                     enum column_purpose purpose, struct error *err)
{
    const char *doubt = NULL;
    if (value->kind == VALUE_INT && purpose != PURPOSE_NUMBER && purpose != PURPOSE_FLOAT) {
        doubt = "a whole number may be a count of days, milliseconds or microseconds";
    } else if (value->kind == VALUE_TEXT && text_equal(source_type, TYPE_NO_SCHEMA_NESTED)) {
        doubt = "the parts of an array or a structure cannot be decoded";
    } else if (value->kind == VALUE_TEXT && !is_certain_text(value, purpose)) {
        doubt = "this string may be an encoded decimal or binary value";
    } else {
        return true;
    }
    error_record(err, ERROR_FAILED, "Debezium's schemas are off, and without them %s", doubt);
    bool would_pass =
        value->kind == VALUE_INT ||
        (!text_equal(source_type, TYPE_NO_SCHEMA_NESTED) && is_certain_text(value, PURPOSE_TEXT));
    if (would_pass && purpose == PURPOSE_UNKNOWN) {
        return error_hint(err,
                          SCHEMAS_HINT "; or, if the source's column is %s, declare the "
                                       "target's as that and resume",
                          value->kind == VALUE_INT ? "an INTEGER" : "a VARCHAR");
    }
    return error_hint(err, SCHEMAS_HINT);
}
