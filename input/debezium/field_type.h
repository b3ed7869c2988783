/* What the schema of one field says about its values: how they are encoded, and the PostgreSQL type
 * that holds them. docs/reference/debezium-values.md lists both. */
#ifndef INPUT_DEBEZIUM_FIELD_TYPE_H
#define INPUT_DEBEZIUM_FIELD_TYPE_H

#include "base/arena.h"
#include "input/debezium/decode.h"

enum field_encoding {
    FIELD_REFUSED,
    FIELD_NO_SCHEMA,
    FIELD_BOOLEAN,
    FIELD_BIT, /* A boolean that stands for one. */
    FIELD_INTEGER,
    FIELD_UNSIGNED, /* 64 bits, written as if they had a sign. */
    FIELD_FLOAT,
    FIELD_TEXT,
    FIELD_BYTES,
    FIELD_TEXT_AS_BYTES,
    FIELD_DECIMAL,
    FIELD_VARIABLE_DECIMAL,
    FIELD_DECIMAL_TEXT,
    FIELD_BITS,
    FIELD_DATE,
    FIELD_TIME,
    FIELD_TIMESTAMP,
    FIELD_ISO, /* A date, a time or both, with a Z that means nothing. */
    FIELD_ISO_ZONED,
    FIELD_ISO_INTERVAL,
    FIELD_POINT,
    FIELD_GEOMETRY,
    FIELD_HSTORE,
    FIELD_VECTOR,
    FIELD_ARRAY,
};

struct field_type {
    enum field_encoding encoding;
    const char *name;
    /* A decimal's scale; a time's digits of a second; a number of bits. */
    int64_t digits;
    const struct field_type *element;
    const char *refusal; /* With FIELD_REFUSED: why, */
    const char *hint;    /* and the way on. */
};

struct field_type field_type_of(struct slice schema, enum debezium_connector connector,
                                struct arena *arena);

#endif
