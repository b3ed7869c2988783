#include "sources/postgres/ddl/row_text.h"

static bool take(char **at, const char *end, char expected)
{
    bool is_there = *at < end && **at == expected;
    *at += is_there;
    return is_there;
}

static bool read_value(char **at, const char *end, struct value *value)
{
    char *start = *at;
    char *out = start;
    bool is_quoted = take(at, end, '"');
    while (*at < end && (is_quoted || (**at != ',' && **at != ')'))) {
        char c = *(*at)++;
        /* Inside quotes, both of these are doubled. */
        if (is_quoted && (c == '"' || c == '\\') && !take(at, end, c)) {
            is_quoted = c != '"';
            break;
        }
        *out++ = c;
    }
    *value = (struct value){.kind = *at == start ? VALUE_NULL : VALUE_TEXT,
                            .size = (uint32_t)(out - start),
                            .data = start};
    return !is_quoted;
}

bool row_text_next(char **at, const char *end, struct value *values, size_t count)
{
    bool ok = take(at, end, '(');
    for (size_t i = 0; ok && i < count; i++) {
        ok = (i == 0 || take(at, end, ',')) && read_value(at, end, &values[i]);
    }
    return ok && take(at, end, ')');
}
