/* Strings, base64 and floats, out of a field's JSON. */
#include "input/debezium/field_value.h"

#include "input/debezium/scan.h"
#include "message/binary.h"

#include <math.h>
#include <stdlib.h>

void field_decoder_free(struct field_decoder *decoder)
{
    arena_free(&decoder->arena);
    buf_free(&decoder->text);
    buf_free(&decoder->string);
    buf_free(&decoder->bytes);
}

bool field_is_number(struct slice json)
{
    return json.size > 0 && (json.data[0] == '-' || (json.data[0] >= '0' && json.data[0] <= '9'));
}

bool field_unescape(struct field_decoder *decoder, struct slice json)
{
    struct scan scan = scan_of(json);
    decoder->string.size = 0;
    scan_string(&scan, false, &decoder->string);
    return !scan.bad;
}

const char *field_word(struct field_decoder *decoder, struct slice json)
{
    bool ok =
        field_unescape(decoder, json) && strlen(buf_text(&decoder->string)) == decoder->string.size;
    return ok ? decoder->string.data : "";
}

bool field_unpack(struct field_decoder *decoder, struct slice json, struct slice *bytes)
{
    if (!field_unescape(decoder, json)) {
        return false;
    }
    decoder->bytes.size = 0;
    char *room = buf_reserve(&decoder->bytes, decoder->string.size + 1);
    bool ok =
        binary_from_base64(decoder->string.data, decoder->string.size, room, &decoder->bytes.size);
    *bytes = (struct slice){room, decoder->bytes.size};
    return ok;
}

bool field_float(struct field_decoder *decoder, struct slice json, double *real)
{
    decoder->string.size = 0;
    struct slice text = json_unquoted(json);
    if (!field_is_number(json) && !slice_equals(text, "NaN") && !slice_equals(text, "Infinity") &&
        !slice_equals(text, "-Infinity")) {
        return false;
    }
    buf_add(&decoder->string, text.data, text.size);
    *real = strtod(buf_text(&decoder->string), NULL);
    return !field_is_number(json) || !isinf(*real);
}
