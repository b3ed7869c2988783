/* Reads every partition of a connector's topics into one queue, whose size bounds what librdkafka
 * fetches ahead however many partitions there are. */
#ifndef SOURCES_DEBEZIUM_PARTITIONS_H
#define SOURCES_DEBEZIUM_PARTITIONS_H

#include "base/map.h"
#include "sources/debezium/cluster.h"

#define OFFSET_UNSET INT64_C(-1)

/* The last record that was read, by which a topic is told from a later one of its name. */
struct partition_mark {
    int64_t offset; /* OFFSET_UNSET if there is none. */
    int64_t hash;
};

struct topic_partition {
    const char *topic;
    int32_t number;
    int64_t next;   /* The offset to read; OFFSET_UNSET for wherever the partition begins. */
    int64_t resume; /* The offset that a position would give. */
    int64_t goal;   /* Its high watermark, when that was last fetched. */
    struct partition_mark mark;
    rd_kafka_topic_t *handle; /* NULL until the cluster has shown it. */
    bool is_checking;         /* Its mark is being read again, before `next`. */
    bool is_running;
};

struct partitions {
    struct debezium_cluster *cluster;
    struct kafka_client client;
    rd_kafka_queue_t *records;
    int fd; /* Readable when a record may have come. */
    struct topic_partition **items;
    size_t count;
    size_t capacity;
    struct map by_name;
    struct arena arena;
    bool may_lack_start;         /* A new partition is read from its oldest record, not from 0. */
    rd_kafka_topic_t *heartbeat; /* NULL if the connector sends none. */
    int64_t heartbeat_us;        /* The time of the last; the caller may clear it. */
    size_t taken_bytes;          /* Since `records` was last found empty. */
};

/* Close it even after a failure. */
bool partitions_open(struct partitions *all, struct debezium_cluster *cluster, struct error *err);
void partitions_close(struct partitions *all);

/* NULL if it is not known. */
struct topic_partition *partitions_find(const struct partitions *all, const char *topic,
                                        int32_t number);

/* Adds it if it is not known. */
struct topic_partition *partitions_get(struct partitions *all, const char *topic, int32_t number);

/* Pausing drops what was fetched ahead. Nothing happens to a partition that has no handle. */
bool partitions_set_running(struct partitions *all, struct topic_partition *partition, bool runs,
                            struct error *err);

/* The next record, for the caller to destroy, and its partition; *message is NULL if none waits. */
bool partitions_take(struct partitions *all, rd_kafka_message_t **message,
                     struct topic_partition **partition, struct error *err);

/* These are in discovery.c. */

/* Takes up new topics and partitions, and refuses those that cannot give every record. */
bool partitions_discover(struct partitions *all, struct error *err);

/* Sets each `goal`. */
bool partitions_fetch_goals(struct partitions *all, struct error *err);
bool partitions_are_at_goals(const struct partitions *all);

/* Sets the error, and is false. */
bool partitions_refuse_recreated(const struct partitions *all,
                                 const struct topic_partition *partition, struct error *err);

#endif
