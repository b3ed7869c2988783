/* A connection to the Kafka cluster that holds a connector's topics, for questions about them. */
#ifndef SOURCES_DEBEZIUM_CLUSTER_H
#define SOURCES_DEBEZIUM_CLUSTER_H

#include "queue/kafka/client.h"
#include "sources/backend.h"

struct debezium_cluster {
    struct source base;
    struct kafka_address address; /* Its topic is the transaction topic. */
    struct kafka_client client;
    const char *group;
    const char *prefix;
    const char *heartbeat_topic;
    int timeout_ms;
    int64_t end_offset; /* Of the transaction topic, at the first source_is_read; or -1. */
};

struct debezium_topic {
    const char *name;
    int32_t partition_count;
};

/* Start from {0}, and free the arena in any case. */
struct debezium_topics {
    struct debezium_topic *items; /* Those whose names begin with the prefix and a dot. */
    size_t count;
    bool has_transactions;
    bool has_heartbeats;
    struct arena arena;
};

struct debezium_cluster *debezium_cluster_open(const struct url *url,
                                               const struct source_options *options,
                                               struct error *err);
void debezium_cluster_close(struct debezium_cluster *cluster);

bool debezium_cluster_list(struct debezium_cluster *cluster, struct debezium_topics *topics,
                           struct error *err);

/* ERROR_INPUT for a transaction topic of several partitions. No I/O. */
bool debezium_cluster_check_order(const struct debezium_cluster *cluster,
                                  const struct debezium_topic *topic, struct error *err);

/* ERROR_INPUT for a compacted topic. */
bool debezium_cluster_check_policy(struct debezium_cluster *cluster, const char *topic,
                                   struct error *err);

#endif
