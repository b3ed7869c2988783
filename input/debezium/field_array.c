/* Arrays, vectors and hstore, as PostgreSQL writes them. */
#include "input/debezium/field_value.h"

#include "base/text.h"
#include "input/debezium/scan.h"
#include "message/binary.h"

#include <inttypes.h>

static void add_quoted(struct buf *out, const struct value *text)
{
    buf_add_char(out, '"');
    for (const char *at = text->data; at < text->data + text->size; at++) {
        buf_add_text(out, *at == '"' || *at == '\\' ? "\\" : "");
        buf_add_char(out, *at);
    }
    buf_add_char(out, '"');
}

static bool needs_quotes(const struct value *text)
{
    bool needs = text->size == 0 || slice_is((struct slice){text->data, text->size}, "null");
    for (size_t i = 0; !needs && i < text->size; i++) {
        needs = strchr("{},\"\\ \t\n\r\v\f", text->data[i]) != NULL;
    }
    return needs;
}

static void add_element(struct buf *out, const struct value *value)
{
    if (value->kind == VALUE_BOOL) {
        buf_add_char(out, value->boolean ? 't' : 'f');
    } else if (value->kind == VALUE_INT) {
        buf_add_format(out, "%" PRId64, value->integer);
    } else if (value->kind == VALUE_FLOAT) {
        buf_add_text(out, text_from_real(value->real).text);
    } else if (value->kind == VALUE_BYTES) {
        buf_add_text(out, "\"\\\\x");
        binary_add_hex(out, value->data, value->size);
        buf_add_char(out, '"');
    } else if (needs_quotes(value)) {
        add_quoted(out, value);
    } else {
        buf_add(out, value->data, value->size);
    }
}

bool field_write_array(struct field_decoder *decoder, const struct field_type *type,
                       struct slice json, struct buf *out)
{
    static const struct field_type coordinate = {FIELD_FLOAT, .name = "double precision"};
    bool is_vector = type->encoding == FIELD_VECTOR;
    const struct field_type *inner = is_vector ? &coordinate : type->element;
    struct scan scan = scan_of(json);
    bool ok = scan_enter(&scan, '[');
    buf_add_char(out, is_vector ? '[' : '{');
    for (const char *separator = ""; ok && scan_element(&scan); separator = ",") {
        struct slice element = scan_value(&scan);
        struct value value;
        buf_add_text(out, separator);
        if (json_is_null(element)) {
            buf_add_text(out, "NULL");
        } else if (inner->encoding == FIELD_HSTORE) {
            struct buf pairs = {0};
            ok = field_write_hstore(decoder, element, &pairs);
            add_quoted(out,
                       &(struct value){VALUE_TEXT, (uint32_t)pairs.size, .data = buf_text(&pairs)});
            buf_free(&pairs);
        } else if ((ok = field_decode_scalar(decoder, inner, element, &value))) {
            add_element(out, &value);
        }
    }
    buf_add_char(out, is_vector ? ']' : '}');
    return ok && !scan.bad;
}

static const struct field_type text_type = {FIELD_TEXT, .name = "text"};

static bool add_string(struct field_decoder *decoder, struct slice json, struct buf *out)
{
    struct value text;
    bool ok = field_decode_scalar(decoder, &text_type, json, &text);
    if (ok) {
        add_quoted(out, &text);
    }
    return ok;
}

/* It comes as an object, or as a string that holds one. */
bool field_write_hstore(struct field_decoder *decoder, struct slice json, struct buf *out)
{
    struct value inner;
    if (field_decode_scalar(decoder, &text_type, json, &inner)) {
        json = (struct slice){inner.data, inner.size};
    }
    struct scan scan = scan_of(json);
    bool ok = scan_enter(&scan, '{');
    struct slice name;
    for (const char *separator = ""; ok && scan_field(&scan, &name); separator = ", ") {
        struct slice value = scan_value(&scan);
        buf_add_text(out, separator);
        ok = add_string(decoder, (struct slice){name.data - 1, name.size + 2}, out);
        buf_add_text(out, json_is_null(value) ? "=>NULL" : "=>");
        ok = ok && (json_is_null(value) || add_string(decoder, value, out));
    }
    return ok && scan_finish(&scan);
}
