#include "input/debezium/field_type.h"

#include "base/mem.h"
#include "base/text.h"
#include "input/debezium/new_snapshot.h"
#include "input/debezium/scan.h"
#include "message/carried_definition.h"

#include <inttypes.h>

#define CONNECT "org.apache.kafka.connect.data."
#define TIME "io.debezium.time."
#define DATA "io.debezium.data."
#define SOURCE_COLUMN "__debezium.source.column."
#define PLAIN_TIME "time without time zone"
#define TIMESTAMP "timestamp without time zone"
#define MAX_PRECISION 1000
#define MAX_BITS 83886080

static const struct {
    const char *literal;
    const char *logical;
    struct field_type type;
} known[] = {
    {"boolean", "", {FIELD_BOOLEAN, .name = "boolean"}},
    {"int8", "", {FIELD_INTEGER, .name = "smallint"}},
    {"int16", "", {FIELD_INTEGER, .name = "smallint"}},
    {"int32", "", {FIELD_INTEGER, .name = "integer"}},
    {"int64", "", {FIELD_INTEGER, .name = "bigint"}},
    {"float", "", {FIELD_FLOAT, .name = "real"}},
    {"double", "", {FIELD_FLOAT, .name = "double precision"}},
    {"string", "", {FIELD_TEXT, .name = "text"}},
    {"bytes", "", {FIELD_BYTES, .name = "bytea"}},
    {"map", "", {FIELD_HSTORE, .name = "text"}},
    {"array", "", {FIELD_ARRAY, .name = "text"}},
    {"bytes", CONNECT "Decimal", {FIELD_DECIMAL, .name = "numeric"}},
    {"struct", DATA "VariableScaleDecimal", {FIELD_VARIABLE_DECIMAL, .name = "numeric"}},
    {"bytes", DATA "Bits", {FIELD_BITS, .name = "bit varying"}},
    {"string", DATA "Json", {FIELD_TEXT, .name = "json"}},
    {"string", DATA "Uuid", {FIELD_TEXT, .name = "uuid"}},
    {"string", DATA "Xml", {FIELD_TEXT, .name = "text"}},
    {"string", DATA "Enum", {FIELD_TEXT, .name = "text"}},
    {"string", DATA "EnumSet", {FIELD_TEXT, .name = "text"}},
    {"string", DATA "Ltree", {FIELD_TEXT, .name = "text"}},
    {"string", DATA "Tsvector", {FIELD_TEXT, .name = "tsvector"}},
    {"array", DATA "DoubleVector", {FIELD_VECTOR, .name = "text"}},
    {"array", DATA "FloatVector", {FIELD_VECTOR, .name = "text"}},
    {"struct", DATA "geometry.Point", {FIELD_POINT, .name = "point"}},
    {"struct", DATA "geometry.Geometry", {FIELD_GEOMETRY, .name = "text"}},
    {"struct", DATA "geometry.Geography", {FIELD_GEOMETRY, .name = "text"}},
    {"int32", TIME "Year", {FIELD_INTEGER, .name = "smallint"}},
    {"int32", TIME "Date", {FIELD_DATE, .name = "date"}},
    {"int32", CONNECT "Date", {FIELD_DATE, .name = "date"}},
    {"int32", TIME "Time", {FIELD_TIME, PLAIN_TIME, .digits = 3}},
    {"int32", CONNECT "Time", {FIELD_TIME, PLAIN_TIME, .digits = 3}},
    {"int64", TIME "MicroTime", {FIELD_TIME, PLAIN_TIME, .digits = 6}},
    {"int64", TIME "NanoTime", {FIELD_TIME, PLAIN_TIME, .digits = 9}},
    {"int64", TIME "MicroDuration", {FIELD_TIME, "interval", .digits = 6}},
    {"int64", TIME "NanoDuration", {FIELD_TIME, "interval", .digits = 9}},
    {"int64", TIME "Timestamp", {FIELD_TIMESTAMP, TIMESTAMP, .digits = 3}},
    {"int64", CONNECT "Timestamp", {FIELD_TIMESTAMP, TIMESTAMP, .digits = 3}},
    {"int64", TIME "MicroTimestamp", {FIELD_TIMESTAMP, TIMESTAMP, .digits = 6}},
    {"int64", TIME "NanoTimestamp", {FIELD_TIMESTAMP, TIMESTAMP, .digits = 9}},
    {"string", TIME "IsoDate", {FIELD_ISO, .name = "date"}},
    {"string", TIME "IsoTime", {FIELD_ISO, .name = PLAIN_TIME}},
    {"string", TIME "IsoTimestamp", {FIELD_ISO, .name = TIMESTAMP}},
    {"string", TIME "ZonedTime", {FIELD_ISO_ZONED, .name = "time with time zone"}},
    {"string", TIME "ZonedTimestamp", {FIELD_ISO_ZONED, .name = "timestamp with time zone"}},
    {"string", TIME "Interval", {FIELD_ISO_INTERVAL, .name = "interval"}},
};

/* A field's schema, and what column.propagate.source.type has added to its column's. */
struct clues {
    enum debezium_connector connector;
    struct slice parameters;
    struct slice column;   /* The column's parameters, which an array's elements lack. */
    struct slice declared; /* The source's name for the type; empty if it is not told. */
    struct arena *arena;
};

static bool is_among(struct slice word, const char *words)
{
    for (size_t size = 0; *words != '\0'; words += size + (words[size] == ',')) {
        size = strcspn(words, ",");
        if (size == word.size && strncasecmp(words, word.data, size) == 0) {
            return true;
        }
    }
    return false;
}

static int64_t parameter(struct slice parameters, const char *name, int64_t otherwise)
{
    int64_t number = 0;
    return json_to_int64(json_unquoted(json_field(parameters, name)), &number) ? number : otherwise;
}

static struct field_type refused(const char *refusal, const char *hint)
{
    return (struct field_type){FIELD_REFUSED, "text", .refusal = refusal, .hint = hint};
}

static struct field_type unknown(struct slice name, struct arena *arena)
{
    return refused(arena_format(arena, "its type, %.*s, is not one that Lockstep can decode",
                                SLICE_SHOWN(name)),
                   "give the connector the settings that lockstep check --connector prints, or "
                   "add the column to its column.exclude.list; then " DEBEZIUM_NEW_SNAPSHOT_HINT);
}

/* PostgreSQL before 15 takes no scale outside its precision. */
static const char *numeric_name(int64_t precision, int64_t scale, struct arena *arena)
{
    return precision > 0 && precision <= MAX_PRECISION && scale >= 0 && scale <= precision
               ? arena_format(arena, "numeric(%" PRId64 ",%" PRId64 ")", precision, scale)
               : "numeric";
}

static struct field_type refine_text(struct field_type type, const struct clues *clues)
{
    static const char *const kept[] = {"jsonb",     "inet",      "cidr",      "macaddr",
                                       "macaddr8",  "int4range", "int8range", "numrange",
                                       "daterange", "tsrange",   "tstzrange"};
    struct slice declared = clues->declared;
    if (is_among(declared, "BYTEA,BINARY,VARBINARY,TINYBLOB,BLOB,MEDIUMBLOB,LONGBLOB")) {
        return refused("its bytes are written as text",
                       "set binary.handling.mode=bytes, and " DEBEZIUM_NEW_SNAPSHOT_HINT);
    }
    if (is_among(declared, "NUMERIC,DECIMAL,DECIMAL UNSIGNED,DECIMAL UNSIGNED ZEROFILL,MONEY")) {
        int64_t precision = parameter(clues->column, SOURCE_COLUMN "length", 0);
        int64_t scale = parameter(clues->column, SOURCE_COLUMN "scale", -1);
        return (struct field_type){FIELD_DECIMAL_TEXT,
                                   .name = numeric_name(precision, scale, clues->arena)};
    }
    if (is_among(declared, "HSTORE")) {
        return (struct field_type){FIELD_HSTORE, .name = "text"};
    }
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        type.name = is_among(declared, kept[i]) ? kept[i] : type.name;
    }
    return type;
}

static struct field_type refine_postgres(struct field_type type, const struct clues *clues)
{
    bool is_told = clues->declared.size > 0;
    if (type.encoding == FIELD_BYTES && !is_told) {
        type.name = TYPE_BYTES_OR_TEXT;
    } else if (type.encoding == FIELD_BYTES && !is_among(clues->declared, "BYTEA")) {
        type = (struct field_type){FIELD_TEXT_AS_BYTES, .name = "text"};
    } else if (type.encoding == FIELD_GEOMETRY &&
               is_among(clues->declared, "BOX,LSEG,PATH,POLYGON")) {
        type = unknown(clues->declared, clues->arena);
    }
    return type;
}

/* MySQL's TIME runs from -838 hours to 838, and its JSON is spaced now this way and now that. */
static struct field_type refine_mysql(struct field_type type, const struct clues *clues)
{
    if (text_equal(type.name, PLAIN_TIME)) {
        type.name = "interval";
    } else if (text_equal(type.name, "json")) {
        type.name = "jsonb";
    } else if (type.encoding == FIELD_POINT) {
        type = (struct field_type){FIELD_GEOMETRY, .name = "text"};
    } else if (type.encoding == FIELD_INTEGER &&
               is_among(clues->declared, "BIGINT UNSIGNED,BIGINT UNSIGNED ZEROFILL,SERIAL")) {
        type = (struct field_type){FIELD_UNSIGNED, .name = "numeric(20,0)"};
    }
    return type;
}

static struct field_type refine(struct field_type type, const struct clues *clues)
{
    if (type.encoding == FIELD_TEXT) {
        type = refine_text(type, clues);
    } else if (type.encoding == FIELD_DECIMAL) {
        type.digits = parameter(clues->parameters, "scale", INT64_MAX);
        type.name = numeric_name(parameter(clues->parameters, "connect.decimal.precision", 0),
                                 type.digits, clues->arena);
    } else if (type.encoding == FIELD_BITS) {
        int64_t length = parameter(clues->parameters, "length", 0);
        bool is_fixed = length > 0 && length <= MAX_BITS && !is_among(clues->declared, "VARBIT");
        type.digits = length;
        type = is_fixed
                   ? type
                   : refused("Debezium drops the leading zeros of a bit varying",
                             "add the column to the connector's column.exclude.list, or change "
                             "its type; then " DEBEZIUM_NEW_SNAPSHOT_HINT);
    } else if (type.encoding == FIELD_BOOLEAN && is_among(clues->declared, "BIT,VARBIT")) {
        type = (struct field_type){FIELD_BIT, .name = "bit varying"};
    }
    return (clues->connector == DEBEZIUM_MYSQL ? refine_mysql : refine_postgres)(type, clues);
}

static struct field_type look_up(struct slice schema, struct clues *clues)
{
    struct slice literal = json_unquoted(json_field(schema, "type"));
    struct slice name = json_field(schema, "name");
    struct slice logical = json_is_null(name) ? (struct slice)SLICE("") : json_unquoted(name);
    clues->parameters = json_field(schema, "parameters");
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (slice_is(literal, known[i].literal) && slice_is(logical, known[i].logical)) {
            return refine(known[i].type, clues);
        }
    }
    return unknown(logical.size > 0 || literal.size == 0 ? logical : literal, clues->arena);
}

struct field_type field_type_of(struct slice schema, enum debezium_connector connector,
                                struct arena *arena)
{
    struct clues clues = {connector, .column = json_field(schema, "parameters"), .arena = arena};
    clues.declared = json_unquoted(json_field(clues.column, SOURCE_COLUMN "type"));
    struct field_type type = look_up(schema, &clues);
    if (type.encoding != FIELD_ARRAY) {
        return type;
    }
    if (clues.declared.size > 0 && clues.declared.data[0] == '_') {
        clues.declared = (struct slice){clues.declared.data + 1, clues.declared.size - 1};
    }
    struct field_type *element = arena_alloc(arena, 1, sizeof *element);
    *element = look_up(json_field(schema, "items"), &clues);
    if (element->encoding == FIELD_ARRAY) {
        *element = unknown((struct slice)SLICE("an array of arrays"), arena);
    }
    type.element = element;
    type.name =
        arena_format(arena, "%s[]", element->encoding == FIELD_BYTES ? "bytea" : element->name);
    return type;
}
