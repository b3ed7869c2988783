/* What one of Debezium's records says, taken alone. */
#ifndef INPUT_DEBEZIUM_ENVELOPE_H
#define INPUT_DEBEZIUM_ENVELOPE_H

#include "input/debezium/decode.h"
#include "input/debezium_read.h"

enum envelope_kind {
    ENVELOPE_TOMBSTONE, /* Or a logical decoding message outside a transaction: nothing to do. */
    ENVELOPE_UNUSED,    /* Of a topic that has no part in transactions: heartbeats, MySQL's DDL. */
    ENVELOPE_NOTIFICATION,
    ENVELOPE_BEGIN,
    ENVELOPE_END,
    ENVELOPE_EVENT, /* A change or a logical decoding message, within a transaction. */
    ENVELOPE_SNAPSHOT_ROW,
    ENVELOPE_LONE_TRUNCATE, /* MySQL's, which belongs to no transaction. */
};

/* A change of key is a delete and then a create, at one position. */
enum key_change_half {
    HALF_NONE,
    HALF_DELETE,
    HALF_CREATE,
};

enum snapshot_mark {
    MARK_NONE,
    MARK_FIRST,
    MARK_LAST_IN_TABLE,
    MARK_LAST,
};

#define ORIGIN_POSTGRES 0 /* `number` is the transaction's id, and shows no order. */
#define ORIGIN_BINLOG 1   /* `number` is the transaction's place in the binlog. */

/* Any other origin stands for the server of a GTID, whose numbers rise in commit order. */
struct transaction_id {
    uint64_t origin;
    int64_t number;
};

static inline bool transaction_id_equals(struct transaction_id a, struct transaction_id b)
{
    return a.origin == b.origin && a.number == b.number;
}

/* The slices borrow from the record, and are empty where it has nothing. */
struct envelope {
    enum envelope_kind kind;
    struct slice payload;
    struct slice value_schema;
    struct transaction_id id;
    int64_t number; /* An event's total_order; an END's event_count. */
    lsn_t position; /* In the log. Of a BEGIN or END, only PostgreSQL's is known. */
    int64_t time_us;
    struct slice collections; /* An END's data_collections. */

    /* Events and rows. */
    enum debezium_connector connector;
    char op; /* Debezium's letter. */
    enum key_change_half half;
    enum snapshot_mark mark;
    int64_t row;           /* Within a binlog event. */
    lsn_t previous_commit; /* PostgreSQL's, if the connector has seen one. */
    uint64_t run;          /* Rises with each start of the connector; 0 if it is not known. */
    struct slice schema_name;
    struct slice table_name; /* Both as JSON strings. */
    struct slice key_schema;
    struct slice key;
    struct slice before;
    struct slice after;
};

/* The schemas are those last seen in the partition, or NULL; a repeat of one is not parsed again,
 * and is given as its own slice. Refuses what cannot be replicated, with the fix. Unless `prefix`
 * is NULL, a record of a connector with another is unused. */
bool envelope_read(const struct debezium_record *record, const char *prefix,
                   const struct debezium_schema *key_schema,
                   const struct debezium_schema *value_schema, struct envelope *envelope,
                   struct error *err);

/* Whether envelope_read looks at a header of this name. */
bool envelope_uses_header(struct slice name);

#endif
