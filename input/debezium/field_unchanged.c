/* PostgreSQL leaves out of an update a large value that stayed the same. Debezium puts a
 * placeholder there, in a form that suits the column's type. */
#include "input/debezium/field_value.h"

#include "base/mem.h"
#include "input/debezium/scan.h"

#include <stdlib.h>

#define PLACEHOLDER "__debezium_unavailable_value"

static bool is_placeholder(struct slice json)
{
    static const char *const forms[] = {
        "\"" PLACEHOLDER "\"", "\"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==\"",
        "\"{\\\"" PLACEHOLDER "\\\":\\\"" PLACEHOLDER "\\\"}\"", /* hstore. */
    };
    for (size_t i = 0; json.size > strlen(PLACEHOLDER) && i < COUNT_OF(forms); i++) {
        if (slice_equals(json, forms[i])) {
            return true;
        }
    }
    return false;
}

static bool is_byte(struct field_decoder *decoder, const struct field_type *type, struct slice json,
                    char byte)
{
    struct value value;
    if (json.data[0] != '"' && json.data[0] != '{') {
        value = (struct value){VALUE_DECIMAL, (uint32_t)json.size, .data = json.data};
    } else if (!field_decode_scalar(decoder, type, json, &value) || value.kind != VALUE_DECIMAL) {
        return false;
    }
    return strtod(arena_copy(&decoder->arena, value.data, value.size), NULL) == byte;
}

/* An array has one element that is the placeholder or a UUID made from it, or one for each byte. */
static bool is_placeholder_array(struct field_decoder *decoder, const struct field_type *type,
                                 struct scan scan)
{
    const char *due = PLACEHOLDER;
    for (; scan_element(&scan); due++) {
        struct slice element = scan_value(&scan);
        if (strlen(due) == strlen(PLACEHOLDER) &&
            (is_placeholder(element) ||
             slice_equals(element, "\"b68a35a7-17ad-35b3-af2a-ae46edb4545a\""))) {
            return !scan_element(&scan);
        }
        if (*due == '\0' || !is_byte(decoder, type, element, *due)) {
            return false;
        }
    }
    return *due == '\0';
}

bool field_is_unchanged(struct field_decoder *decoder, const struct field_type *type,
                        struct slice json)
{
    if (json.size <= strlen(PLACEHOLDER)) {
        return false;
    }
    struct scan scan = scan_of(json);
    if (scan_enter(&scan, '[')) {
        return is_placeholder_array(decoder, type->element != NULL ? type->element : type, scan);
    }
    return is_placeholder(json.data[0] == '{' ? json_field(json, PLACEHOLDER) : json);
}
