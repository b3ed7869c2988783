/* Each of Debezium's encodings, against the text that the source has for the value. */
#include "base/mem.h"
#include "base/text.h"
#include "input/debezium/decode.h"
#include "message/binary.h"
#include "tests/support/scene.h"

#include <inttypes.h>
#include <string.h>

TestSuite(debezium_values, .init = scene_enter, .fini = scene_leave);

#define NAMED(type, name) "'type':'" type "','name':'io.debezium." name "'"
#define DECIMAL(scale)                                                                             \
    "'type':'bytes','name':'org.apache.kafka.connect.data.Decimal','parameters':{'scale':'" scale  \
    "'}"
#define DECLARED(type, name)                                                                       \
    "'type':'" type "','parameters':{'__debezium.source.column.type':'" name "'}"
#define ARRAY(items) "'type':'array','items':{" items "}"
#define BYTES_OF_PLACEHOLDER                                                                       \
    "[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,"  \
    "108,117,101"

static struct slice json_of(const char *text)
{
    char *json = (char *)scene_format("%s", text);
    for (char *at = json; (at = strchr(at, '\'')) != NULL;) {
        *at = '"';
    }
    return (struct slice){json, strlen(json)};
}

static bool show(void *context, const struct change *change, struct error *err)
{
    (void)err;
    struct buf *out = context;
    const struct value *value = &change->row[1];
    buf_add_format(out, "%s: ", change->table->columns[1].type);
    if (value->kind == VALUE_INT) {
        buf_add_format(out, "%" PRId64, value->integer);
    } else if (value->kind == VALUE_FLOAT) {
        buf_add_text(out, text_from_real(value->real).text);
    } else if (value->kind == VALUE_BYTES) {
        binary_add_hex(out, value->data, value->size);
    } else if (value->kind == VALUE_TEXT || value->kind == VALUE_DECIMAL) {
        buf_add(out, value->data, value->size);
    } else {
        buf_add_text(out, value->kind == VALUE_ABSENT ? "absent" : "other");
    }
    return true;
}

/* The type and the value of column v after an event, or the error. */
static const char *decode(enum debezium_connector connector, enum change_op op, const char *field,
                          const char *value)
{
    const struct debezium_table table = {connector, "public", .name = "t"};
    const struct debezium_schema schema = {
        .json = json_of(scene_format("{'fields':[{'fields':[{'type':'int32','field':'id'},"
                                     "{%s,'field':'v'}],'field':'after'}]}",
                                     field))};
    const struct debezium_event event = {
        .op = op,
        .table = &table,
        .value_schema = field[0] != '\0' ? &schema : NULL,
        .key = json_of("{'id':1}"),
        .after = json_of(scene_format("{'id':1,'v':%s}", value)),
    };
    struct table_set *tables = table_set_new();
    struct debezium_decoder *decoder = debezium_decoder_new(tables);
    struct buf out = {0};
    struct error err;
    const char *result =
        debezium_decode(decoder, &event, &(struct change_sink){&out, .change = show}, &err)
            ? scene_format("%s", buf_text(&out))
            : scene_format("%s; %s", err.message, err.hint);
    buf_free(&out);
    debezium_decoder_free(decoder);
    table_set_free(tables);
    return result;
}

Test(debezium_values, encodings)
{
    static const char *const cases[][3] = {
        {DECIMAL("4"), "'/nEW8Ak8jB8RscD1LQ=='", "numeric: -12345678901234567890123456.7891"},
        {DECIMAL("4"), "'/38='", "numeric: -0.0129"},
        {DECIMAL("2"), "'AA=='", "numeric: 0.00"},
        {DECIMAL("0"), "'gA=='", "numeric: -128"},
        {DECIMAL("0"), "'xGU2AA=='", "numeric: -1000000000"},
        {DECIMAL("-2"), "'DA=='", "numeric: 1200"},
        {DECIMAL("-2"), "'AA=='", "numeric: 0"},
        {DECIMAL("2"), "1.50", "numeric: 1.50"},
        {NAMED("struct", "data.VariableScaleDecimal"), "{'scale':1,'value':'Dw=='}",
         "numeric: 1.5"},
        {DECLARED("string", "NUMERIC"), "'NEGATIVE_INFINITY'", "numeric: -Infinity"},
        {DECLARED("string", "TEXT"), "'NAN'", "text: NAN"},
        {"'type':'double'", "'-Infinity'", "double precision: -Infinity"},
        {"'type':'float'", "1.0E10", "real: 10000000000"},
        {NAMED("int32", "time.Date"), "-719163", "date: 0001-12-31 BC"},
        {NAMED("int32", "time.Date"), "2146033980", "date: -infinity"},
        {NAMED("int32", "time.Time"), "86399999", "time without time zone: 23:59:59.999"},
        {NAMED("int64", "time.NanoTime"), "1000", "time without time zone: 00:00:00.000001"},
        {NAMED("int64", "time.NanoTimestamp"), "-1000",
         "timestamp without time zone: 1969-12-31 23:59:59.999999"},
        {"'type':'int64','name':'org.apache.kafka.connect.data.Timestamp'", "10500",
         "timestamp without time zone: 1970-01-01 00:00:10.5"},
        {NAMED("int64", "time.MicroDuration"), "-90000000000", "interval: -25:00:00"},
        {NAMED("string", "time.IsoDate"), "'2026-03-01Z'", "date: 2026-03-01"},
        {NAMED("string", "time.IsoTime"), "'10:20Z'", "time without time zone: 10:20:00"},
        {NAMED("string", "time.IsoTimestamp"), "'2026-03-01T10:00:00.000Z'",
         "timestamp without time zone: 2026-03-01 10:00:00"},
        {NAMED("string", "time.ZonedTime"), "'08:00:00+05:30'",
         "time with time zone: 08:00:00+05:30"},
        {NAMED("string", "time.Interval"), "'P0Y1M2DT0H0M0S'", "interval: 1 mon 2 days"},
        {NAMED("string", "time.Interval"), "'P0Y0M-1DT2H0M0S'", "interval: -1 days +02:00:00"},
        {NAMED("string", "time.Interval"), "'P0Y0M0DT0H0M0S'", "interval: 00:00:00"},
        {DECLARED("boolean", "BIT"), "true", "bit varying: 1"},
        {NAMED("struct", "data.geometry.Geometry"),
         "{'wkb':'AQEAAAAAAAAAAADwPwAAAAAAAABA','srid':4326}",
         "text: 0101000020E6100000000000000000F03F0000000000000040"},
        {"'type':'map'", "{'a\\'':'1','b':null}", "text: \"a\\\"\"=>\"1\", \"b\"=>NULL"},
        {NAMED("array", "data.DoubleVector"), "[1.0,2.5]", "text: [1,2.5]"},
        {ARRAY("'type':'boolean'"), "[true,null]", "boolean[]: {t,NULL}"},
        {ARRAY(NAMED("int64", "time.MicroTimestamp")), "[0]",
         "timestamp without time zone[]: {\"1970-01-01 00:00:00\"}"},
        {"", "{'scale':2,'value':'Dw=='}", "(no schema): 0.15"},
        {"", "[1]", "(no schema, nested): [1]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ASSERT_TEXT(decode(DEBEZIUM_POSTGRES, CHANGE_UPDATE, cases[i][0], cases[i][1]),
                    cases[i][2]);
    }
    ASSERT_TEXT(decode(DEBEZIUM_MYSQL, CHANGE_INSERT, DECLARED("int64", "BIGINT UNSIGNED"), "-1"),
                "numeric(20,0): 18446744073709551615");
}

Test(debezium_values, what_is_not_certain_is_refused)
{
    static const char *const cases[][3] = {
        {NAMED("int64", "time.Fortnight"), "1",
         "table t: column v: its type, io.debezium.time.Fort"},
        {ARRAY(NAMED("int64", "time.Fortnight")), "[1]", "column.exclude.list"},
        {NAMED("string", "time.Date"), "'1'", "not one that Lockstep can decode"},
        {DECLARED("string", "BYTEA"), "'00ff'", "binary.handling.mode=bytes"},
        {NAMED("bytes", "data.Bits") ",'parameters':{'length':'2147483647'}", "'Ag=='", "zeros"},
        {NAMED("struct", "data.geometry.Geometry"), "{'wkb':'AQEAAAA=','extensions':{}}",
         "decoded"},
        {NAMED("int32", "time.Date"), "2147000000", "cannot be decoded as date"},
        {NAMED("string", "time.IsoTime"), "'10:20+01:00'", "cannot be decoded"},
        {DECIMAL("2"), "'?'", "cannot be decoded as numeric"},
        {DECIMAL("999999999"), "'AQ=='", "cannot be decoded as numeric"},
        {"'type':'int64'", "1.5", "cannot be decoded as bigint"},
        {"'type':'string'", "'\\ud800'", "cannot be decoded as text"},
        {"'type':'string'", "'__debezium_unavailable_value'", "placeholder"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ASSERT_CONTAINS(decode(DEBEZIUM_POSTGRES, CHANGE_INSERT, cases[i][0], cases[i][1]),
                        cases[i][2]);
    }
}

Test(debezium_values, a_large_value_that_was_not_sent_is_left_alone)
{
    static const char *const cases[][2] = {
        {NAMED("string", "data.Json"), "'__debezium_unavailable_value'"},
        {"", "'X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=='"},
        {ARRAY("'type':'string'"), "['__debezium_unavailable_value']"},
        {ARRAY(NAMED("string", "data.Uuid")), "['b68a35a7-17ad-35b3-af2a-ae46edb4545a']"},
        {ARRAY(NAMED("int32", "time.Date")), BYTES_OF_PLACEHOLDER "]"},
        {"'type':'map'", "{'__debezium_unavailable_value':'__debezium_unavailable_value'}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ASSERT_CONTAINS(decode(DEBEZIUM_POSTGRES, CHANGE_UPDATE, cases[i][0], cases[i][1]),
                        ": absent");
    }
    ASSERT_CONTAINS(decode(DEBEZIUM_POSTGRES, CHANGE_UPDATE, ARRAY("'type':'int32'"),
                           BYTES_OF_PLACEHOLDER ",1]"),
                    "101,1}");
    ASSERT_TEXT(decode(DEBEZIUM_MYSQL, CHANGE_UPDATE, "'type':'string'", cases[0][1]),
                "text: __debezium_unavailable_value");
}
