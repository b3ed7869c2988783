/* The types whose values become text in PostgreSQL's form. */
#include "input/debezium/field_value.h"

#include "base/text.h"
#include "input/debezium/binary_text.h"
#include "input/debezium/scan.h"
#include "input/debezium/time_text.h"

static bool write_point(struct field_decoder *decoder, struct slice json)
{
    double x = 0;
    double y = 0;
    bool ok = field_float(decoder, json_field(json, "x"), &x) &&
              field_float(decoder, json_field(json, "y"), &y);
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
           field_unpack(decoder, json_field(json, "wkb"), &bytes) &&
           binary_text_geometry(&decoder->text, bytes, srid);
}

bool field_write_text(struct field_decoder *decoder, const struct field_type *type,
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
        ok = field_unpack(decoder, json, &bytes);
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
        return time_text_iso(out, field_word(decoder, json), type->encoding == FIELD_ISO_ZONED);
    case FIELD_ISO_INTERVAL:
        return time_text_interval(out, field_word(decoder, json));
    case FIELD_POINT:
        return write_point(decoder, json);
    case FIELD_GEOMETRY:
        return write_geometry(decoder, json);
    default:
        return false;
    }
}
