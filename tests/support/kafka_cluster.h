/* Three Kafka brokers on loopback, which end with the test. Each is also a controller. */
#ifndef TESTS_SUPPORT_KAFKA_CLUSTER_H
#define TESTS_SUPPORT_KAFKA_CLUSTER_H

#include "tests/support/process.h"

#include <stddef.h>

#define KAFKA_CLUSTER_SIZE 3

struct kafka_cluster {
    const char *brokers; /* HOST:PORT,... */
    const char *ports[KAFKA_CLUSTER_SIZE];
    struct process *processes[KAFKA_CLUSTER_SIZE];
};

/* Starts them, and does not wait. */
struct kafka_cluster kafka_cluster_new(void);

/* Starts one again, after process_kill. */
void kafka_cluster_start(struct kafka_cluster *cluster, size_t index);

/* Until all three serve, and every replica of every topic is in sync. */
void kafka_cluster_await_whole(const struct kafka_cluster *cluster);

/* The index of the broker that leads a topic. */
size_t kafka_cluster_leader(const struct kafka_cluster *cluster, const char *topic);

#endif
