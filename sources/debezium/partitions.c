#include "sources/debezium/partitions.h"

#include "base/clock.h"
#include "base/mem.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <xxhash.h>

#define QUEUE_KILOBYTES "8192"
#define QUEUE_RECORDS "32768"
#define RECORD_BYTES 256 /* The first over the second: what a record counts for at least. */
#define MAY_BE_FULL_BYTES (7 * MEBIBYTE)

bool partitions_open(struct partitions *all, struct debezium_cluster *cluster, struct error *err)
{
    static const struct kafka_setting settings[] = {
        {"isolation.level", "read_committed"},  {"enable.partition.eof", "true"},
        {"fetch.wait.max.ms", "100"},           {"queued.max.messages.kbytes", QUEUE_KILOBYTES},
        {"queued.min.messages", QUEUE_RECORDS}, {0},
    };
    static const uint64_t one = 1;
    *all = (struct partitions){cluster, .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (all->fd < 0) {
        return error_errno(err, "cannot make a descriptor");
    }
    if (!kafka_client_open(&all->client, &cluster->address, RD_KAFKA_CONSUMER, settings, err)) {
        return false;
    }
    all->records = rd_kafka_queue_new(all->client.handle);
    rd_kafka_queue_io_event_enable(all->records, all->fd, &one, sizeof one);
    return true;
}

void partitions_close(struct partitions *all)
{
    for (size_t i = 0; i < all->count; i++) {
        (void)partitions_set_running(all, all->items[i], false, NULL);
        if (all->items[i]->handle != NULL) {
            rd_kafka_topic_destroy(all->items[i]->handle);
        }
    }
    if (all->heartbeat != NULL) {
        rd_kafka_consume_stop(all->heartbeat, 0);
        rd_kafka_topic_destroy(all->heartbeat);
    }
    if (all->records != NULL) {
        rd_kafka_queue_destroy(all->records);
    }
    kafka_client_close(&all->client);
    if (all->fd >= 0) {
        close(all->fd);
    }
    free((void *)all->items);
    map_free(&all->by_name, NULL);
    arena_free(&all->arena);
}

struct name {
    char text[280];
    size_t size;
};

static struct name name_of(const char *topic, int32_t number)
{
    struct name name;
    name.size = (size_t)snprintf(name.text, sizeof name.text, "%d %.255s", (int)number, topic);
    return name;
}

struct topic_partition *partitions_find(const struct partitions *all, const char *topic,
                                        int32_t number)
{
    const struct name name = name_of(topic, number);
    return map_get(&all->by_name, name.text, name.size);
}

struct topic_partition *partitions_get(struct partitions *all, const char *topic, int32_t number)
{
    struct topic_partition *partition = partitions_find(all, topic, number);
    if (partition == NULL) {
        const struct name name = name_of(topic, number);
        partition = arena_alloc(&all->arena, 1, sizeof *partition);
        *partition = (struct topic_partition){arena_strdup(&all->arena, topic), number,
                                              OFFSET_UNSET, .mark.offset = OFFSET_UNSET};
        map_put(&all->by_name, name.text, name.size, partition);
        all->items = (struct topic_partition **)mem_grow(
            (void *)all->items, &all->capacity, all->count + 1, sizeof(struct topic_partition *));
        all->items[all->count++] = partition;
    }
    return partition;
}

bool partitions_set_running(struct partitions *all, struct topic_partition *partition, bool runs,
                            struct error *err)
{
    if (partition->handle == NULL || partition->is_running == runs) {
        return true;
    }
    int64_t offset = partition->is_checking ? partition->mark.offset : partition->next;
    if (!runs) {
        rd_kafka_consume_stop(partition->handle, partition->number);
    } else if (rd_kafka_consume_start_queue(partition->handle, partition->number, offset,
                                            all->records) != 0) {
        return kafka_client_fail(&all->client, rd_kafka_last_error(), "read", NULL, err);
    }
    partition->is_running = runs;
    return true;
}

static struct partition_mark mark_of(const rd_kafka_message_t *message)
{
    uint64_t time = (uint64_t)rd_kafka_message_timestamp(message, NULL);
    uint64_t hash = XXH3_64bits_withSeed(message->payload, message->len, time);
    return (struct partition_mark){message->offset, (int64_t)(hash >> 1)};
}

/* What the next session finds at its start says whether records are lost. */
static bool heed_error(struct partitions *all, const struct topic_partition *partition,
                       const rd_kafka_message_t *message, struct error *err)
{
    rd_kafka_resp_err_t code = message->err;
    if (code == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
        code == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE || kafka_may_pass(code)) {
        return error_set(err, ERROR_UNAVAILABLE, "cannot read topic %s at offset %" PRId64 ": %s",
                         partition->topic, partition->next, rd_kafka_err2str(code));
    }
    kafka_client_fail(&all->client, code, "read", NULL, err);
    return error_wrap(err, "topic %s", partition->topic);
}

/* *is_record unless the message is only news of its partition. */
static bool admit(struct partitions *all, struct topic_partition *partition,
                  const rd_kafka_message_t *message, bool *is_record, struct error *err)
{
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        /* The markers of Kafka's own transactions take offsets too. */
        if (!partition->is_checking && message->offset > partition->next) {
            partition->next = message->offset;
        }
        return true;
    }
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        return heed_error(all, partition, message, err);
    }
    const struct partition_mark mark = mark_of(message);
    if (partition->is_checking) {
        partition->is_checking = false;
        if (mark.offset != partition->mark.offset || mark.hash != partition->mark.hash) {
            return partitions_refuse_recreated(all, partition, err);
        }
        return partition->next > mark.offset ||
               (partitions_set_running(all, partition, false, err) &&
                partitions_set_running(all, partition, true, err));
    }
    *is_record = message->offset >= partition->next;
    if (*is_record) {
        partition->next = message->offset + 1;
        partition->mark = mark;
    }
    return true;
}

/* If its queue has been full, the library sleeps a second before it fetches again. */
static bool wake_fetchers(struct partitions *all, struct error *err)
{
    bool may_sleep = all->taken_bytes >= MAY_BE_FULL_BYTES;
    bool ok = true;
    all->taken_bytes = 0;
    for (size_t i = 0; ok && may_sleep && i < all->count; i++) {
        struct topic_partition *partition = all->items[i];
        ok = !partition->is_running || (partitions_set_running(all, partition, false, err) &&
                                        partitions_set_running(all, partition, true, err));
    }
    return ok;
}

static rd_kafka_message_t *pop(struct partitions *all)
{
    rd_kafka_message_t *message = rd_kafka_consume_queue(all->records, 0);
    if (message == NULL) {
        eventfd_t ignored;
        eventfd_read(all->fd, &ignored);
        rd_kafka_event_destroy(kafka_client_poll(&all->client, 0));
        message = rd_kafka_consume_queue(all->records, 0);
    }
    return message;
}

bool partitions_take(struct partitions *all, rd_kafka_message_t **message,
                     struct topic_partition **partition, struct error *err)
{
    while ((*message = pop(all)) != NULL) {
        const rd_kafka_message_t *taken = *message;
        all->taken_bytes += taken->len > RECORD_BYTES ? taken->len : RECORD_BYTES;
        *partition = taken->rkt != NULL
                         ? partitions_find(all, rd_kafka_topic_name(taken->rkt), taken->partition)
                         : NULL;
        if (taken->err == RD_KAFKA_RESP_ERR_NO_ERROR && taken->rkt == all->heartbeat) {
            all->heartbeat_us = rd_kafka_message_timestamp(taken, NULL) * US_PER_MS;
        }
        bool is_record = false;
        bool ok = *partition == NULL || admit(all, *partition, taken, &is_record, err);
        if (is_record) {
            return true;
        }
        rd_kafka_message_destroy(*message);
        if (!ok) {
            *message = NULL;
            return false;
        }
    }
    return wake_fetchers(all, err);
}
