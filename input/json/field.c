#include "input/json/field.h"

#include "base/buf.h"
#include "base/text.h"
#include "base/timestamp.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static const char *const kind_names[] = {
    [NODE_NULL] = "null",        [NODE_FALSE] = "false",     [NODE_TRUE] = "true",
    [NODE_NUMBER] = "a number",  [NODE_STRING] = "a string", [NODE_ARRAY] = "an array",
    [NODE_OBJECT] = "an object",
};

static bool refuse_kind(const struct node *node, unsigned kinds, struct error *err)
{
    struct buf expected = {0};
    for (unsigned kind = NODE_FALSE; kind <= NODE_OBJECT; kind++) {
        if (kinds & KIND(kind)) {
            buf_add_format(&expected, "%s%s", expected.size > 0 ? " or " : "", kind_names[kind]);
        }
    }
    error_record(err, ERROR_INPUT, "\"%.*s\" must be %s, not %s", SLICE_SHOWN(node->name),
                 buf_text(&expected), kind_names[node->kind]);
    buf_free(&expected);
    return false;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* One letter added, lost or changed, or two swapped; or a longer form, as "timestamp" of "time". */
static bool resembles(struct slice given, struct slice known)
{
    size_t shorter = given.size < known.size ? given.size : known.size;
    size_t head = 0;
    while (head < shorter && same_letter(given.data[head], known.data[head])) {
        head++;
    }
    size_t tail = 0;
    while (head + tail < shorter &&
           same_letter(given.data[given.size - 1 - tail], known.data[known.size - 1 - tail])) {
        tail++;
    }
    size_t given_rest = given.size - head - tail;
    size_t known_rest = known.size - head - tail;
    if (given_rest == 2 && known_rest == 2) {
        return same_letter(given.data[head], known.data[head + 1]) &&
               same_letter(given.data[head + 1], known.data[head]);
    }
    return (given_rest <= 1 && known_rest <= 1) || (head == known.size && head > 2);
}

static bool check_stranger(struct slice name, const struct field *fields, size_t count,
                           enum strangers strangers, struct error *err)
{
    if (strangers == STRANGERS_IGNORE) {
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        if (resembles(name, fields[i].name)) {
            error_record(err, ERROR_INPUT, "unknown field \"%.*s\"", SLICE_SHOWN(name));
            return error_hint(err, "did you mean \"%s\"?", fields[i].name.data);
        }
    }
    if (strangers == STRANGERS_REFUSE_TYPOS) {
        return true;
    }
    struct buf known = {0};
    for (size_t i = 0; i < count; i++) {
        buf_add_format(&known, "%s\"%s\"", i > 0 ? ", " : "", fields[i].name.data);
    }
    error_record(err, ERROR_INPUT, "unknown field \"%.*s\"", SLICE_SHOWN(name));
    error_record_hint(err, "the fields are %s", buf_text(&known));
    buf_free(&known);
    return false;
}

static size_t index_of(struct slice name, const struct field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct slice known = fields[i].name;
        if (known.size == name.size && known.data[0] == (name.data[0] | 0x20) &&
            strncasecmp(known.data, name.data, name.size) == 0) {
            return i;
        }
    }
    return count;
}

bool fields_find(const struct node *object, const struct field *fields, size_t count,
                 enum strangers strangers, const struct node **found, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        found[i] = NULL;
    }
    if (object->kind != NODE_OBJECT) {
        return error_set(err, ERROR_INPUT, "expected an object, not %s", kind_names[object->kind]);
    }
    if (object->count > TABLE_MAX_COLUMNS) {
        return error_set(err, ERROR_INPUT, "an object has more fields than the limit of %d",
                         TABLE_MAX_COLUMNS);
    }
    uint32_t seen = 0;
    FOR_EACH_CHILD (child, object) {
        size_t i = index_of(child->name, fields, count);
        if (i == count) {
            if (!check_stranger(child->name, fields, count, strangers, err)) {
                return false;
            }
            continue;
        }
        if (seen & 1U << i) {
            return error_set(err, ERROR_INPUT, "field \"%s\" appears twice", fields[i].name.data);
        }
        seen |= 1U << i;
        if (fields[i].kinds & KIND(child->kind)) {
            found[i] = child;
        } else if (child->kind != NODE_NULL) {
            return refuse_kind(child, fields[i].kinds, err);
        }
    }
    return true;
}

bool field_exists(const struct node *object, const char *name)
{
    FOR_EACH_CHILD (child, object) {
        if (slice_is(child->name, name)) {
            return true;
        }
    }
    return false;
}

bool field_check_width(const struct node *container, struct error *err)
{
    return container->count <= TABLE_MAX_COLUMNS ||
           error_set(err, ERROR_INPUT, "more columns than the limit of %d", TABLE_MAX_COLUMNS);
}

bool field_to_op(const struct node *node, enum change_op *op, struct error *err)
{
    for (*op = CHANGE_INSERT; *op <= CHANGE_TRUNCATE; ++*op) {
        if (slice_is(node->text, change_op_name(*op))) {
            return true;
        }
    }
    error_record(err, ERROR_INPUT, "unknown %.*s \"%.*s\"", SLICE_SHOWN(node->name),
                 SLICE_SHOWN(node->text));
    return error_hint(err, "use insert, update, delete or truncate");
}

/* Some tools write every number as floating point, which is exact only below 2^53. */
static bool parse_float_lsn(struct slice text, lsn_t *lsn)
{
    return text.size > 2 && memcmp(text.data + text.size - 2, ".0", 2) == 0 &&
           lsn_parse(text.data, text.size - 2, lsn) && *lsn < INT64_C(1) << 53;
}

bool field_to_lsn(const struct node *node, lsn_t *lsn, struct error *err)
{
    if (lsn_parse(node->text.data, node->text.size, lsn) || parse_float_lsn(node->text, lsn)) {
        return true;
    }
    error_record(err, ERROR_INPUT, "%.*s \"%.*s\" is not an LSN", SLICE_SHOWN(node->name),
                 SLICE_SHOWN(node->text));
    return error_hint(err, "write a whole number from 1 to %" PRI_LSN ", or as \"16/B374D848\"",
                      LSN_MAX);
}

bool field_to_time(const struct node *node, int64_t *time_us, struct error *err)
{
    if (!node || timestamp_parse(node->text.data, node->text.size, time_us)) {
        return true;
    }
    error_record(err, ERROR_INPUT, "%.*s \"%.*s\" is not an ISO 8601 time", SLICE_SHOWN(node->name),
                 SLICE_SHOWN(node->text));
    return error_hint(err, "write it as \"2026-03-01T10:00:00Z\"");
}

struct value field_to_value(const struct node *node)
{
    struct slice text = node->text;
    int64_t integer = 0;
    switch (node->kind) {
    case NODE_NULL:
        return (struct value){.kind = VALUE_NULL};
    case NODE_FALSE:
    case NODE_TRUE:
        return (struct value){.kind = VALUE_BOOL, .boolean = node->kind == NODE_TRUE};
    case NODE_NUMBER:
        /* "-0" is how PostgreSQL writes a float's negative zero, which no integer can hold. */
        if (text_to_int64(text.data, text.size, &integer) && (integer != 0 || text.size == 1)) {
            return (struct value){.kind = VALUE_INT, .integer = integer};
        }
        return (struct value){
            .kind = VALUE_DECIMAL, .size = (uint32_t)text.size, .data = text.data};
    default:
        return (struct value){.kind = VALUE_TEXT, .size = (uint32_t)text.size, .data = text.data};
    }
}
