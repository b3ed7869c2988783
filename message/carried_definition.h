/* What the rows of a stream with no catalog, such as Debezium's, say about their table. It travels
 * in the table's description, so a target needs no earlier message in order to act on a row. */
#ifndef MESSAGE_CARRIED_DEFINITION_H
#define MESSAGE_CARRIED_DEFINITION_H

#include "message/table.h"

/* A last column of this name never has a value. Its type is a carried_definition as text. */
#define TABLE_DEFINITION_COLUMN "(definition)"

/* Column types. A value of the first is as Debezium wrote it: it may be base64, or a count of days.
 * One of the second is the JSON of an array or a structure. */
#define TYPE_NO_SCHEMA "(no schema)"
#define TYPE_NO_SCHEMA_NESTED "(no schema, nested)"
/* Either a bytea, or the text of a type that Debezium does not know. */
#define TYPE_BYTES_OR_TEXT "bytea(or text)"

struct carried_definition {
    size_t schema_size; /* Of the schema in the table's name, before its dot; 0 if it has none. */
    /* Without the last. It is 0 for a truncate, which tells only that its table need not exist. */
    size_t column_count;
    /* For each column: it has a default or is NOT NULL, so rows older than it got a value. */
    bool *is_filled;
    size_t *key; /* Indexes of the primary key's columns, in its order. */
    size_t key_count;
};

struct column carried_definition_column(const struct carried_definition *definition,
                                        struct arena *arena);

bool table_carries_definition(const struct table *table);

/* False unless the table carries one that fits it. */
bool carried_definition_read(const struct table *table, struct arena *arena,
                             struct carried_definition *definition);

/* Whether it is one of the two types of a stream with no schemas. */
bool type_has_no_schema(const char *type);

#endif
