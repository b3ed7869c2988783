/* The types that stand for each other. docs/reference/targets/translation.md lists them. */
#include "targets/translation.h"

#include "base/mem.h"
#include "base/text.h"
#include "message/carried_definition.h"
#include "targets/sqlite/convert.h"

#include <stdlib.h>
#include <string.h>

enum {
    DOUBLE_DIGITS = 15,  /* A double keeps any number of so many digits, */
    DOUBLE_PLACES = 290, /* this far from the point. */
    INTEGER_DIGITS = 18,
};

/* SQLite's own rules for affinity come first, in its order. Dates stay text, as SQLite lets them be
 * numbers or any spelling, which a date type would refuse or rewrite. */
const char *translation_type_for_postgres(const char *sqlite_type)
{
    static const struct {
        const char *part;
        const char *type;
    } rules[] = {
        {"INT", "bigint"},
        {"CHAR", "text"},
        {"CLOB", "text"},
        {"TEXT", "text"},
        {"BLOB", "bytea"},
        {"REAL", "double precision"},
        {"FLOA", "double precision"},
        {"DOUB", "double precision"},
        {"BOOL", "boolean"},
        {"NUM", "numeric"},
        {"DEC", "numeric"},
        {"MONEY", "numeric"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (strcasestr(sqlite_type, rules[i].part) != NULL) {
            return rules[i].type;
        }
    }
    return "text";
}

/* Whether SQLite's numbers hold every value of a numeric with this "(precision,scale)", or "". */
static bool always_fits(const char *modifier)
{
    if (*modifier != '(') {
        return false;
    }
    char *end = NULL;
    long precision = strtol(modifier + 1, &end, 10);
    long scale = *end == ',' ? strtol(end + 1, NULL, 10) : 0;
    if (scale < -DOUBLE_PLACES || scale > DOUBLE_PLACES) {
        return false;
    }
    return precision <= DOUBLE_DIGITS || (scale <= 0 && precision <= INTEGER_DIGITS + scale);
}

/* NUMERIC would round what does not fit. A column with no type holds a number where that is exact,
 * and its digits as text where it is not. */
const char *translation_type_for_sqlite(const char *postgres_type)
{
    switch (convert_text_form(postgres_type)) {
    case FORM_BOOLEAN:
        return "INTEGER";
    case FORM_BYTEA:
        return "BLOB";
    case FORM_FLOAT:
        return "REAL";
    case FORM_MONEY:
        return strchr(postgres_type, '[') != NULL ? "TEXT" : "";
    case FORM_DECIMAL:
        if (text_starts_with(postgres_type, "numeric")) {
            return always_fits(postgres_type + strlen("numeric")) ? "NUMERIC" : "";
        }
        return "INTEGER";
    default:
        return postgres_type[0] != '\0' && !type_has_no_schema(postgres_type) ? "TEXT" : "";
    }
}
