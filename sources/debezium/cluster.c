#include "sources/debezium/cluster.h"

#include "base/mem.h"
#include "base/text.h"
#include "queue/kafka/admin.h"

#include <stdlib.h>
#include <string.h>

struct debezium_cluster *debezium_cluster_open(const struct url *url,
                                               const struct source_options *options,
                                               struct error *err)
{
    static const struct kafka_setting settings[] = {{"isolation.level", "read_committed"}, {0}};
    struct debezium_cluster *cluster = mem_zeroed(1, sizeof *cluster);
    struct kafka_address *address = &cluster->address;
    struct kafka_topic_facts facts;
    bool ok = kafka_address_parse(url, address, err);
    if (ok) {
        cluster->group = arena_strdup(&address->arena, options->group);
        cluster->prefix = address->topic;
        cluster->heartbeat_topic =
            arena_format(&address->arena, "__debezium-heartbeat.%s", cluster->prefix);
        address->topic = arena_format(&address->arena, "%s.transaction", cluster->prefix);
        cluster->timeout_ms =
            options->answer_timeout_ms > 0 ? options->answer_timeout_ms : KAFKA_TIMEOUT_MS;
        cluster->end_offset = -1;
    }
    if (!ok || !kafka_client_open(&cluster->client, address, RD_KAFKA_CONSUMER, settings, err) ||
        !kafka_client_describe(&cluster->client, cluster->timeout_ms, &facts, err)) {
        debezium_cluster_close(cluster);
        return NULL;
    }
    return cluster;
}

void debezium_cluster_close(struct debezium_cluster *cluster)
{
    kafka_client_close(&cluster->client);
    kafka_address_free(&cluster->address);
    free(cluster);
}

bool debezium_cluster_list(struct debezium_cluster *cluster, struct debezium_topics *topics,
                           struct error *err)
{
    rd_kafka_event_destroy(kafka_client_poll(&cluster->client, 0));
    const rd_kafka_metadata_t *all = kafka_client_list(&cluster->client, cluster->timeout_ms, err);
    if (all == NULL) {
        return false;
    }
    size_t length = strlen(cluster->prefix);
    topics->items = arena_alloc(&topics->arena, (size_t)all->topic_cnt + 1, sizeof *topics->items);
    for (int i = 0; i < all->topic_cnt; i++) {
        const rd_kafka_metadata_topic_t *topic = &all->topics[i];
        if (text_starts_with(topic->topic, cluster->prefix) && topic->topic[length] == '.') {
            topics->items[topics->count++] = (struct debezium_topic){
                arena_strdup(&topics->arena, topic->topic), topic->partition_cnt};
        }
        topics->has_transactions |= text_equal(topic->topic, cluster->address.topic);
        topics->has_heartbeats |= text_equal(topic->topic, cluster->heartbeat_topic);
    }
    rd_kafka_metadata_destroy(all);
    return true;
}

bool debezium_cluster_check_order(const struct debezium_cluster *cluster,
                                  const struct debezium_topic *topic, struct error *err)
{
    if (topic->partition_count <= 1 || !text_equal(topic->name, cluster->address.topic)) {
        return true;
    }
    error_record(err, ERROR_INPUT,
                 "topic %s has %d partitions, so the order of the transactions is lost",
                 topic->name, (int)topic->partition_count);
    source_hint_new_snapshot(cluster->group, err);
    return error_hint(err, "create the new prefix's transaction topic with one partition; then %s",
                      err->hint);
}

bool debezium_cluster_check_policy(struct debezium_cluster *cluster, const char *topic,
                                   struct error *err)
{
    struct arena arena = {0};
    struct kafka_setting policy = {.key = "cleanup.policy"};
    bool ok = kafka_admin_settings(&cluster->client, topic, &policy, 1, &arena, err) ||
              error_wrap(err, "topic %s", topic);
    bool is_compacted = ok && policy.value != NULL && strstr(policy.value, "compact") != NULL;
    arena_free(&arena);
    if (!is_compacted) {
        return ok;
    }
    error_record(err, ERROR_INPUT,
                 "topic %s is compacted, so Kafka may remove any change but a row's last", topic);
    source_hint_new_snapshot(cluster->group, err);
    return error_hint(err,
                      "set cleanup.policy=delete on the connector's topics; if Kafka has already "
                      "removed records, %s",
                      err->hint);
}
