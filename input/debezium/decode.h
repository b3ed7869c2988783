/* Turns one of Debezium's row events into a change with the source's values. */
#ifndef INPUT_DEBEZIUM_DECODE_H
#define INPUT_DEBEZIUM_DECODE_H

#include "input/json/tree.h"
#include "message/change.h"

enum debezium_connector {
    DEBEZIUM_POSTGRES = 1,
    DEBEZIUM_MYSQL = 2,
};

/* The "schema" of a key or a value. There is one of these for each distinct text. */
struct debezium_schema {
    struct slice json;
};

/* One for each table. */
struct debezium_table {
    enum debezium_connector connector;
    const char *schema; /* PostgreSQL's schema, or MySQL's database. */
    const char *name;
    size_t id; /* Dense from 0. */
};

/* The slices are JSON objects of good syntax, or empty for null. The pointers outlive the decoder.
 */
struct debezium_event {
    enum change_op op; /* A snapshot's row is an insert, and a key change one update. */
    bool in_snapshot;
    const struct debezium_table *table;
    const struct debezium_schema *key_schema;   /* NULL with schemas off, or with no key. */
    const struct debezium_schema *value_schema; /* Of the whole envelope; NULL with schemas off. */
    struct slice key;                           /* The record's; of a key change, the old one. */
    struct slice before;
    struct slice after;
};

struct debezium_decoder;

struct debezium_decoder *debezium_decoder_new(struct table_set *tables);
void debezium_decoder_free(struct debezium_decoder *decoder);

/* Gives the event to `sink->change`. Events come in the source's order, each once, and only those
 * of whole transactions. */
bool debezium_decode(struct debezium_decoder *decoder, const struct debezium_event *event,
                     const struct change_sink *sink, struct error *err);

#endif
