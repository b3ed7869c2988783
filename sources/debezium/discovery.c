/* Which partitions there are, where they end, and whether each still has what must be read. */
#include "sources/debezium/partitions.h"

#include "base/text.h"

bool partitions_refuse_recreated(const struct partitions *all,
                                 const struct topic_partition *partition, struct error *err)
{
    error_record(err, ERROR_INCONSISTENT,
                 "topic %s has been deleted, recreated or truncated: partition %d no longer has "
                 "the record that was read at offset %" PRId64,
                 partition->topic, (int)partition->number, partition->mark.offset);
    return source_hint_new_snapshot(all->cluster->group, err);
}

static bool refuse_expired(const struct partitions *all, const struct topic_partition *partition,
                           int64_t low, struct error *err)
{
    error_record(err, ERROR_INCONSISTENT,
                 "Kafka has removed records of topic %s that were not captured: partition %d "
                 "begins at offset %" PRId64 ", and is needed from %" PRId64,
                 partition->topic, (int)partition->number, low, partition->next);
    source_hint_new_snapshot(all->cluster->group, err);
    return error_hint(err, "raise the topics' retention.ms and retention.bytes; then %s",
                      err->hint);
}

static bool take_up(struct partitions *all, struct topic_partition *partition, struct error *err)
{
    int64_t low = 0;
    int64_t high = 0;
    if (!kafka_client_bounds_of(&all->cluster->client, partition->topic, partition->number, &low,
                                &high, err)) {
        err->kind = ERROR_UNAVAILABLE;
        return error_wrap(err, "topic %s", partition->topic);
    }
    if (partition->next == OFFSET_UNSET) {
        partition->next = partition->resume = all->may_lack_start ? low : 0;
    }
    if (high <= partition->mark.offset || high < partition->next) {
        return partitions_refuse_recreated(all, partition, err);
    }
    if (low > partition->next) {
        return refuse_expired(all, partition, low, err);
    }
    partition->is_checking = partition->mark.offset >= low;
    partition->handle = rd_kafka_topic_new(all->client.handle, partition->topic, NULL);
    return partition->handle != NULL
               ? partitions_set_running(all, partition, true, err)
               : kafka_client_fail(&all->client, rd_kafka_last_error(), "open", NULL, err);
}

static bool take_up_topic(struct partitions *all, const struct debezium_topic *topic,
                          struct error *err)
{
    bool ok = debezium_cluster_check_order(all->cluster, topic, err);
    for (int32_t number = 0; ok && number < topic->partition_count; number++) {
        struct topic_partition *partition = partitions_get(all, topic->name, number);
        ok = partition->handle != NULL ||
             ((number > 0 || debezium_cluster_check_policy(all->cluster, topic->name, err)) &&
              take_up(all, partition, err));
    }
    return ok;
}

/* The topic of a dropped table may go once all of it is captured. If more had come, the counts of
 * the transactions would show it. */
static bool check_absent(const struct partitions *all, struct error *err)
{
    for (size_t i = 0; i < all->count; i++) {
        const struct topic_partition *partition = all->items[i];
        if (partition->handle == NULL && partition->mark.offset != OFFSET_UNSET &&
            (partition->next <= partition->mark.offset ||
             text_equal(partition->topic, all->cluster->address.topic))) {
            return partitions_refuse_recreated(all, partition, err);
        }
    }
    return true;
}

static void watch_heartbeats(struct partitions *all)
{
    rd_kafka_topic_t *topic =
        rd_kafka_topic_new(all->client.handle, all->cluster->heartbeat_topic, NULL);
    if (topic != NULL &&
        rd_kafka_consume_start_queue(topic, 0, RD_KAFKA_OFFSET_END, all->records) == 0) {
        all->heartbeat = topic;
    } else if (topic != NULL) {
        rd_kafka_topic_destroy(topic);
    }
}

bool partitions_discover(struct partitions *all, struct error *err)
{
    struct debezium_topics topics = {0};
    bool ok = debezium_cluster_list(all->cluster, &topics, err);
    for (size_t i = 0; ok && i < topics.count; i++) {
        ok = take_up_topic(all, &topics.items[i], err);
    }
    if (ok && topics.has_heartbeats && all->heartbeat == NULL) {
        watch_heartbeats(all);
    }
    arena_free(&topics.arena);
    return ok && check_absent(all, err);
}

bool partitions_fetch_goals(struct partitions *all, struct error *err)
{
    struct kafka_client *client = &all->cluster->client;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)all->count);
    for (size_t i = 0; i < all->count; i++) {
        const struct topic_partition *partition = all->items[i];
        if (partition->handle != NULL) {
            rd_kafka_topic_partition_list_add(list, partition->topic, partition->number)->offset =
                RD_KAFKA_OFFSET_END;
        }
    }
    rd_kafka_resp_err_t code =
        list->cnt > 0 ? rd_kafka_offsets_for_times(client->handle, list, all->cluster->timeout_ms)
                      : RD_KAFKA_RESP_ERR_NO_ERROR;
    for (int i = 0; code == RD_KAFKA_RESP_ERR_NO_ERROR && i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *answer = &list->elems[i];
        partitions_get(all, answer->topic, answer->partition)->goal = answer->offset;
        code = answer->err == RD_KAFKA_RESP_ERR_NO_ERROR && answer->offset < 0
                   ? RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE
                   : answer->err;
    }
    rd_kafka_topic_partition_list_destroy(list);
    return code == RD_KAFKA_RESP_ERR_NO_ERROR || kafka_client_fail(client, code, "read", NULL, err);
}

bool partitions_are_at_goals(const struct partitions *all)
{
    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i]->handle != NULL && all->items[i]->next < all->items[i]->goal) {
            return false;
        }
    }
    return true;
}
