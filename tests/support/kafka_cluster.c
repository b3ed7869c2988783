#include "tests/support/kafka_cluster.h"

#include "tests/support/port.h"
#include "tests/support/scene.h"

#include <librdkafka/rdkafka.h>
#include <string.h>

struct kafka_cluster kafka_cluster_new(void)
{
    RUN_OK(ARGV(scene_source("scripts/install-kafka")));
    struct kafka_cluster cluster = {.brokers = ""};
    for (size_t i = 0; i < KAFKA_CLUSTER_SIZE; i++) {
        int held_to_the_end;
        int port = port_reserve(&held_to_the_end);
        cluster.ports[i] = scene_format("%d:%d", port, port_reserve(&held_to_the_end));
        cluster.brokers = scene_format("%s%s127.0.0.1:%d", cluster.brokers, i > 0 ? "," : "", port);
    }
    for (size_t i = 0; i < KAFKA_CLUSTER_SIZE; i++) {
        kafka_cluster_start(&cluster, i);
    }
    return cluster;
}

void kafka_cluster_start(struct kafka_cluster *cluster, size_t index)
{
    cluster->processes[index] = process_start(ARGV(
        scene_source("scripts/kafka-broker"), scene_format("broker%zu", index + 1),
        scene_format("%zu", index + 1), cluster->ports[0], cluster->ports[1], cluster->ports[2]));
}

struct layout {
    bool whole;
    int leader; /* Of the topic asked for; 0 if it has none. */
};

static struct layout read_layout(const struct kafka_cluster *cluster, const char *topic)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "bootstrap.servers", cluster->brokers, NULL, 0);
    rd_kafka_conf_set_log_cb(conf, NULL);
    rd_kafka_t *client = rd_kafka_new(RD_KAFKA_CONSUMER, conf, NULL, 0);
    cr_assert(client != NULL);
    struct layout layout = {0};
    const rd_kafka_metadata_t *all = NULL;
    if (rd_kafka_metadata(client, 1, NULL, &all, 1000) == RD_KAFKA_RESP_ERR_NO_ERROR) {
        layout.whole = all->broker_cnt == KAFKA_CLUSTER_SIZE;
        for (const rd_kafka_metadata_topic_t *at = all->topics; at < all->topics + all->topic_cnt;
             at++) {
            layout.whole &= at->partition_cnt > 0 && at->partitions->isr_cnt == KAFKA_CLUSTER_SIZE;
            if (at->partition_cnt > 0 && strcmp(at->topic, topic) == 0) {
                layout.leader = at->partitions->leader;
            }
        }
        rd_kafka_metadata_destroy(all);
    }
    rd_kafka_destroy(client);
    return layout;
}

static bool has_started(struct process *broker)
{
    cr_assert(process_running(broker), "a broker has ended:\n%s", process_err(broker));
    return strstr(process_err(broker), "Kafka Server started") != NULL;
}

void kafka_cluster_await_whole(const struct kafka_cluster *cluster)
{
    for (size_t i = 0; i < KAFKA_CLUSTER_SIZE; i++) {
        AWAIT(has_started(cluster->processes[i]));
    }
    AWAIT(read_layout(cluster, "").whole);
}

size_t kafka_cluster_leader(const struct kafka_cluster *cluster, const char *topic)
{
    int leader = 0;
    AWAIT((leader = read_layout(cluster, topic).leader) > 0);
    return (size_t)leader - 1;
}
