/* The partitions, tables and schemas that a stream has shown. Each lives as long as the inventory.
 */
#ifndef INPUT_DEBEZIUM_INVENTORY_H
#define INPUT_DEBEZIUM_INVENTORY_H

#include "base/buf.h"
#include "base/map.h"
#include "input/debezium/backlog.h"
#include "input/debezium/envelope.h"

#define DEBEZIUM_MAX_PARTITIONS 100000
#define DEBEZIUM_MAX_TABLES 100000
#define DEBEZIUM_MAX_TOPIC_SIZE 249 /* Kafka's own limit. */
#define DEBEZIUM_MAX_SCHEMA_MIB 256 /* Of all distinct schemas together. */

struct topic_partition {
    const char *topic;
    int32_t number;
    int64_t next_offset;        /* -1 until its first record. */
    struct backlog_queue queue; /* Of struct entry. */
    bool is_unused;             /* Its records have no part in transactions. */
    int64_t first_offset;
    lsn_t first_position; /* Of its first row or event. */
    bool has_refused;     /* A record that ends the stream, which a restart must read again. */
    int64_t refused_offset;

    /* Of its last row or event. */
    struct collection *collection;
    const struct debezium_schema *key_schema;
    const struct debezium_schema *value_schema;

    /* See snapshot.h. */
    uint64_t snapshot_take;
    int64_t snapshot_rows;
    bool ends_in_snapshot; /* Its last record is a row, and not its table's last. */
    bool follows_gap;      /* No row or event has come since offsets went missing. */

    /* See gather.h. The rest is valid while `turn` is the gathering's. */
    uint64_t turn;
    struct backlog_cursor scan;
    size_t segment; /* Its last one, counted from 1; 0 if it has none. */
    size_t segment_count;
    bool segment_is_open; /* Nothing has come between that and `scan`. */
    bool is_past;         /* A record of a later transaction has been reached. */
    uint64_t later_run;   /* That record's. */
    bool is_at_gap;
};

/* A table, under Debezium's name for it. Logical decoding messages count as one. */
struct collection {
    const char *name;
    struct debezium_table table; /* Has no name until its first record. */
    struct slice schema_json;
    struct slice name_json;
    struct topic_partition **partitions;
    size_t partition_count;
    size_t partition_capacity;
    int64_t announced; /* Events that ENDs have counted. */
    int64_t received;  /* Events that have come, repeats too. */

    /* See snapshot.h. */
    uint64_t snapshot_take;
    int64_t snapshot_rows;
    bool snapshot_ended;
    int64_t listed_ms; /* When a notification last named it among the tables to scan. */
    int64_t scanned_rows;
    int64_t scanned_ms; /* When the notification of those was made; 0 if there is none. */

    /* See gather.h. */
    uint64_t turn;
    int64_t expected;
    int64_t found; /* Repeats too. */
    int64_t distinct;
};

/* Start from {0}. */
struct inventory {
    struct arena arena;
    struct buf scratch;
    struct map partitions_by_name;
    struct topic_partition **partitions;
    size_t partition_count;
    size_t partition_capacity;
    struct map collections_by_name;
    struct collection **collections;
    size_t collection_count;
    size_t collection_capacity;
    struct collection *messages; /* NULL until one is mentioned. */
    const char *prefix;          /* The topics'; NULL until the transaction topic shows it. */
    struct map schemas;
    size_t schema_bytes;
};

void inventory_free(struct inventory *inventory, struct backlog *backlog);

/* NULL if it has not been seen. */
struct topic_partition *inventory_find_partition(const struct inventory *inventory,
                                                 struct slice topic, int32_t number);

/* These add what is new, and fail at a limit. */

struct topic_partition *inventory_partition(struct inventory *inventory, struct slice topic,
                                            int32_t number, struct error *err);

/* `name` is "schema.table", without escapes. */
struct collection *inventory_collection(struct inventory *inventory, struct slice name,
                                        struct error *err);

/* Makes the partition's collection and schemas those of the envelope, a row or an event. */
bool inventory_follow(struct inventory *inventory, struct topic_partition *partition,
                      const struct envelope *envelope, struct error *err);

/* Makes *current the schema with this text; NULL if the text is empty. */
bool inventory_schema(struct inventory *inventory, struct slice json,
                      const struct debezium_schema **current, struct error *err);

/* "topic NAME", by Debezium's naming if it has no record yet. Valid until the next call. */
const char *inventory_topic_of(struct inventory *inventory, const struct collection *collection);

#endif
