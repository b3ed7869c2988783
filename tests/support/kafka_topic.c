#include "tests/support/kafka_topic.h"

#include "base/mem.h"
#include "tests/support/scene.h"

#include <endian.h>
#include <fcntl.h>
#include <librdkafka/rdkafka.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TIMEOUT_MS 30000

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    cr_assert(value != NULL, "$%s is not set: run this through scripts/with-kafka", name);
    return value;
}

const char *kafka_topic_name(const char *stem)
{
    return scene_format("%s-%d", stem, (int)getpid());
}

const char *kafka_topic_url(const char *topic)
{
    return scene_format("kafka://%s/%s", variable("TEST_KAFKA"), topic);
}

static rd_kafka_t *connect_as(rd_kafka_type_t type)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "bootstrap.servers", variable("TEST_KAFKA"), NULL, 0);
    rd_kafka_conf_set(conf, "allow.auto.create.topics", "false", NULL, 0);
    rd_kafka_conf_set(conf, "fetch.wait.max.ms", "10", NULL, 0);
    rd_kafka_conf_set_log_cb(conf, NULL);
    char cause[256];
    rd_kafka_t *client = rd_kafka_new(type, conf, cause, sizeof cause);
    cr_assert(client != NULL, "%s", cause);
    return client;
}

struct admin {
    rd_kafka_t *client;
    rd_kafka_queue_t *answers;
};

static struct admin admin_begin(void)
{
    rd_kafka_t *client = connect_as(RD_KAFKA_PRODUCER);
    return (struct admin){client, rd_kafka_queue_new(client)};
}

static void admin_end(struct admin admin)
{
    rd_kafka_event_t *answer = rd_kafka_queue_poll(admin.answers, TIMEOUT_MS);
    cr_assert(answer != NULL);
    cr_assert(rd_kafka_event_error(answer) == 0, "%s", rd_kafka_event_error_string(answer));
    rd_kafka_event_destroy(answer);
    rd_kafka_queue_destroy(admin.answers);
    rd_kafka_destroy(admin.client);
}

static bool exists(const char *topic)
{
    rd_kafka_t *client = connect_as(RD_KAFKA_CONSUMER);
    const rd_kafka_metadata_t *all = NULL;
    cr_assert(rd_kafka_metadata(client, 1, NULL, &all, TIMEOUT_MS) == 0);
    bool found = false;
    for (int i = 0; i < all->topic_cnt; i++) {
        found |= strcmp(all->topics[i].topic, topic) == 0;
    }
    rd_kafka_metadata_destroy(all);
    rd_kafka_destroy(client);
    return found;
}

static const char *key_of(const char *setting)
{
    return scene_format("%.*s", (int)strcspn(setting, "="), setting);
}

void kafka_topic_create(const char *topic, int partitions, const char *const *settings)
{
    struct admin admin = admin_begin();
    rd_kafka_NewTopic_t *request = rd_kafka_NewTopic_new(topic, partitions, 1, NULL, 0);
    for (; settings != NULL && *settings != NULL; settings++) {
        rd_kafka_NewTopic_set_config(request, key_of(*settings), strchr(*settings, '=') + 1);
    }
    rd_kafka_CreateTopics(admin.client, &request, 1, NULL, admin.answers);
    rd_kafka_NewTopic_destroy(request);
    admin_end(admin);
    AWAIT(exists(topic));
}

void kafka_topic_configure(const char *topic, const char *const *settings)
{
    struct admin admin = admin_begin();
    rd_kafka_ConfigResource_t *request =
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);
    for (; *settings != NULL; settings++) {
        rd_kafka_ConfigResource_set_config(request, key_of(*settings), strchr(*settings, '=') + 1);
    }
    rd_kafka_AlterConfigs(admin.client, &request, 1, NULL, admin.answers);
    rd_kafka_ConfigResource_destroy(request);
    admin_end(admin);
}

void kafka_topic_delete(const char *topic)
{
    struct admin admin = admin_begin();
    rd_kafka_DeleteTopic_t *request = rd_kafka_DeleteTopic_new(topic);
    rd_kafka_DeleteTopics(admin.client, &request, 1, NULL, admin.answers);
    rd_kafka_DeleteTopic_destroy(request);
    admin_end(admin);
    AWAIT(!exists(topic));
}

void kafka_topic_delete_below(const char *topic, int64_t offset)
{
    struct admin admin = admin_begin();
    rd_kafka_topic_partition_list_t *before = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(before, topic, 0)->offset = offset;
    rd_kafka_DeleteRecords_t *request = rd_kafka_DeleteRecords_new(before);
    rd_kafka_DeleteRecords(admin.client, &request, 1, NULL, admin.answers);
    rd_kafka_DeleteRecords_destroy(request);
    rd_kafka_topic_partition_list_destroy(before);
    admin_end(admin);
    cr_assert_eq(kafka_topic_low(topic), offset);
}

static void produce(rd_kafka_t *client, const char *topic, const void *bytes, size_t size)
{
    rd_kafka_topic_t *handle = rd_kafka_topic_new(client, topic, NULL);
    cr_assert(
        rd_kafka_produce(handle, 0, RD_KAFKA_MSG_F_COPY, (void *)bytes, size, NULL, 0, NULL) == 0);
    cr_assert(rd_kafka_flush(client, TIMEOUT_MS) == 0);
    rd_kafka_topic_destroy(handle);
}

void kafka_topic_write_bytes(const char *topic, const void *bytes, size_t size)
{
    rd_kafka_t *client = connect_as(RD_KAFKA_PRODUCER);
    produce(client, topic, bytes, size);
    rd_kafka_destroy(client);
}

void kafka_topic_write(const char *topic, const char *text)
{
    kafka_topic_write_bytes(topic, text, strlen(text));
}

static int64_t bound(const char *topic, bool upper)
{
    rd_kafka_t *client = connect_as(RD_KAFKA_CONSUMER);
    int64_t low = 0;
    int64_t high = 0;
    AWAIT(rd_kafka_query_watermark_offsets(client, topic, 0, &low, &high, 1000) == 0);
    rd_kafka_destroy(client);
    return upper ? high : low;
}

int64_t kafka_topic_low(const char *topic)
{
    return bound(topic, false);
}

int64_t kafka_topic_high(const char *topic)
{
    return bound(topic, true);
}

/* A batch begins with its first offset and the length of the rest. */
void kafka_topic_garble(const char *topic, int64_t offset)
{
    const char *path =
        scene_format("%s/data/%s-0/%020d.log", variable("TEST_KAFKA_FOLDER"), topic, 0);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    cr_assert(fd >= 0, "cannot open %s", path);
    off_t end = 0;
    for (uint64_t first = 0; end == 0 || (int64_t)be64toh(first) < offset;) {
        uint32_t length = 0;
        cr_assert(pread(fd, &first, 8, end) == 8 && pread(fd, &length, 4, end + 8) == 4);
        end += 12 + be32toh(length);
    }
    cr_assert(pwrite(fd, "!", 1, end - 3) == 1);
    close(fd);
}

void kafka_topic_rebuild(const char *topic, const int64_t *offsets, size_t count)
{
    rd_kafka_t *reader = connect_as(RD_KAFKA_CONSUMER);
    rd_kafka_topic_t *handle = rd_kafka_topic_new(reader, topic, NULL);
    rd_kafka_message_t **copies = mem_zeroed(count, sizeof(rd_kafka_message_t *));
    for (size_t i = 0; i < count; i++) {
        cr_assert(rd_kafka_consume_start(handle, 0, offsets[i]) == 0);
        copies[i] = rd_kafka_consume(handle, 0, TIMEOUT_MS);
        cr_assert(copies[i] != NULL && copies[i]->err == 0 && copies[i]->offset == offsets[i]);
        rd_kafka_consume_stop(handle, 0);
    }
    kafka_topic_delete(topic);
    kafka_topic_create(topic, 1, NULL);
    rd_kafka_t *writer = connect_as(RD_KAFKA_PRODUCER);
    for (size_t i = 0; i < count; i++) {
        produce(writer, topic, copies[i]->payload, copies[i]->len);
        rd_kafka_message_destroy(copies[i]);
    }
    free(copies);
    rd_kafka_destroy(writer);
    rd_kafka_topic_destroy(handle);
    rd_kafka_destroy(reader);
    cr_assert_eq(kafka_topic_high(topic), (int64_t)count);
}

void kafka_topic_truncate(const char *topic, int64_t kept)
{
    int64_t low = kafka_topic_low(topic);
    cr_assert(low == 0 && kept > 0, "offsets would shift");
    int64_t *offsets = mem_zeroed((size_t)kept, sizeof *offsets);
    for (int64_t i = 0; i < kept; i++) {
        offsets[i] = i;
    }
    kafka_topic_rebuild(topic, offsets, (size_t)kept);
    free(offsets);
}
