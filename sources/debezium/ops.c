/* debezium://BROKERS/PREFIX: the topics that a Debezium connector writes. */
#include "sources/debezium/position.h"
#include "sources/debezium/stream.h"

#include "base/mem.h"

#define IDENTITY_PREFIX "Debezium's topics "

static const struct url_scheme scheme = {
    .name = "debezium",
    .hides_query = true,
    .form = "debezium://BROKERS/PREFIX",
    .use = "the --source of a group",
};

static struct debezium_cluster *cluster_of(struct source *source)
{
    return (struct debezium_cluster *)source;
}

static struct source *open_source(const struct url *url, const struct source_options *options,
                                  struct error *err)
{
    return (struct source *)debezium_cluster_open(url, options, err);
}

static void close_source(struct source *source)
{
    debezium_cluster_close(cluster_of(source));
}

static void check(struct source *source, const struct definitions *tables, bool will_load,
                  struct checklist *list)
{
    static const char name[] = "topics";
    (void)tables;
    (void)will_load;
    struct debezium_cluster *cluster = cluster_of(source);
    struct debezium_topics topics = {0};
    struct error err;
    if (!debezium_cluster_list(cluster, &topics, &err)) {
        checklist_note(list, name, false, &err);
    } else if (!topics.has_transactions) {
        checklist_add(
            list, name, CHECKLIST_WARNING,
            arena_format(&topics.arena, "there is no topic %s yet", cluster->address.topic),
            "if the connector has sent changes, check its topic.prefix, and set "
            "provide.transaction.metadata=true");
    }
    for (size_t i = 0; i < topics.count; i++) {
        if (!debezium_cluster_check_order(cluster, &topics.items[i], &err) ||
            !debezium_cluster_check_policy(cluster, topics.items[i].name, &err)) {
            checklist_note(list, name, false, &err);
        }
    }
    checklist_conclude(list, name);
    arena_free(&topics.arena);
}

static bool identify(struct source *source, char **identity, struct error *err)
{
    struct debezium_cluster *cluster = cluster_of(source);
    char *id = rd_kafka_clusterid(cluster->client.handle, cluster->timeout_ms);
    if (id == NULL) {
        return kafka_client_fail(&cluster->client, RD_KAFKA_RESP_ERR__TIMED_OUT, "identify", NULL,
                                 err);
    }
    *identity = mem_format(IDENTITY_PREFIX "%s.* in Kafka cluster %s", cluster->prefix, id);
    rd_kafka_mem_free(cluster->client.handle, id);
    return true;
}

static bool is_read(struct source *source, const char *position, bool *has_all, struct error *err)
{
    struct debezium_cluster *cluster = cluster_of(source);
    if (cluster->end_offset < 0) {
        struct kafka_topic_facts facts;
        int64_t low = 0;
        int64_t high = 0;
        if (!kafka_client_describe(&cluster->client, cluster->timeout_ms, &facts, err) ||
            (facts.exists && !kafka_client_bounds(&cluster->client, &low, &high, err))) {
            return false;
        }
        cluster->end_offset = high;
    }
    *has_all = position_captured_offset(position) >= cluster->end_offset;
    return true;
}

static bool stream(struct source *source, const char *slot, const struct source_consumer *consumer,
                   struct error *err)
{
    (void)slot;
    return debezium_stream(cluster_of(source), consumer, err);
}

const struct source_ops debezium_source_ops = {
    .scheme = &scheme,
    .traits = {.name = "Debezium", .only_streams = true, .identity_prefix = IDENTITY_PREFIX},
    .open = open_source,
    .close = close_source,
    .check = check,
    .identify = identify,
    .stream = stream,
    .is_read = is_read,
};
