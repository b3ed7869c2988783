#include "tests/support/kafka_debezium.h"

#include "base/mem.h"
#include "base/text.h"
#include "tests/support/debezium_stream.h"
#include "tests/support/kafka_topic.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <librdkafka/rdkafka.h>
#include <stdlib.h>
#include <string.h>

struct kafka_debezium kafka_debezium_new(const char *stem)
{
    const char *prefix = kafka_topic_name(stem);
    const char *url = scene_format("debezium%s", strchr(kafka_topic_url(prefix), ':'));
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "bootstrap.servers", getenv("TEST_KAFKA"), NULL, 0);
    rd_kafka_conf_set(conf, "enable.idempotence", "true", NULL, 0);
    rd_kafka_conf_set(conf, "topic.metadata.refresh.fast.interval.ms", "20", NULL, 0);
    rd_kafka_conf_set_log_cb(conf, NULL);
    rd_kafka_t *producer = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
    cr_assert(producer != NULL);
    return (struct kafka_debezium){producer, prefix, url, .topics = json_object()};
}

void kafka_debezium_free(struct kafka_debezium *feed)
{
    rd_kafka_destroy(feed->producer);
    json_decref(feed->topics);
}

const char *kafka_debezium_topic(struct kafka_debezium *feed, const char *suffix, int partitions)
{
    const char *topic = scene_format("%s.%s", feed->prefix, suffix);
    if (json_object_get(feed->topics, topic) == NULL) {
        kafka_topic_create(topic, partitions, NULL);
        json_object_set_new(feed->topics, topic, json_integer(0));
    }
    return topic;
}

static int count_partitions(const struct kafka_debezium *feed, const char *topic)
{
    rd_kafka_topic_t *handle = rd_kafka_topic_new(feed->producer, topic, NULL);
    const rd_kafka_metadata_t *metadata = NULL;
    cr_assert(rd_kafka_metadata(feed->producer, 0, handle, &metadata, 30000) == 0);
    int count = metadata->topics->partition_cnt;
    rd_kafka_metadata_destroy(metadata);
    rd_kafka_topic_destroy(handle);
    return count;
}

void kafka_debezium_grow(struct kafka_debezium *feed, const char *topic)
{
    rd_kafka_queue_t *answers = rd_kafka_queue_new(feed->producer);
    rd_kafka_NewPartitions_t *request = rd_kafka_NewPartitions_new(topic, 2, NULL, 0);
    rd_kafka_CreatePartitions(feed->producer, &request, 1, NULL, answers);
    rd_kafka_event_destroy(rd_kafka_queue_poll(answers, 30000));
    rd_kafka_NewPartitions_destroy(request);
    rd_kafka_queue_destroy(answers);
    AWAIT(count_partitions(feed, topic) == 2);
    json_object_set_new(feed->topics, topic, json_integer(1));
}

void kafka_debezium_flush(struct kafka_debezium *feed)
{
    cr_assert(rd_kafka_flush(feed->producer, 60000) == RD_KAFKA_RESP_ERR_NO_ERROR);
}

static size_t size_of(const char *text)
{
    return text != NULL ? strlen(text) : 0;
}

static void send_record(struct kafka_debezium *feed, const char *topic, int partition,
                        const char *key, const char *value, rd_kafka_headers_t *headers)
{
    rd_kafka_vu_t parts[] = {
        {RD_KAFKA_VTYPE_TOPIC, .u.cstr = topic},
        {RD_KAFKA_VTYPE_PARTITION, .u.i32 = partition},
        {RD_KAFKA_VTYPE_MSGFLAGS, .u.i = RD_KAFKA_MSG_F_COPY | RD_KAFKA_MSG_F_BLOCK},
        {RD_KAFKA_VTYPE_KEY, .u.mem = {(void *)key, size_of(key)}},
        {RD_KAFKA_VTYPE_VALUE, .u.mem = {(void *)value, size_of(value)}},
        {RD_KAFKA_VTYPE_HEADERS, .u.headers = headers},
    };
    cr_assert_null(rd_kafka_produceva(feed->producer, parts, COUNT_OF(parts)));
}

json_t *kafka_debezium_recorded(const char *name)
{
    const struct recording recording = recording_read(name);
    json_t *records = json_array();
    for (size_t i = 0; i < recording.count; i++) {
        json_array_append_new(records, json_loads(recording.lines[i].text, 0, NULL));
    }
    cr_assert_gt(json_array_size(records), 0);
    return records;
}

static const char *text_at(const json_t *record, const char *name)
{
    return json_string_value(json_object_get(record, name));
}

/* A value names its connector's prefix too. */
static const char *renamed(const struct kafka_debezium *feed, const char *value)
{
    static const char name[] = "\"name\":\"bank\"";
    const char *at = value != NULL ? strstr(value, name) : NULL;
    return at == NULL ? value
                      : scene_format("%.*s\"name\":\"%s\"%s", (int)(at - value), value,
                                     feed->prefix, at + strlen(name));
}

void kafka_debezium_replay(struct kafka_debezium *feed, const json_t *record)
{
    const char *topic = text_at(record, "topic");
    if (!text_starts_with(topic, "bank.")) {
        return;
    }
    const json_t *pairs = json_object_get(record, "headers");
    rd_kafka_headers_t *headers = rd_kafka_headers_new(4);
    for (size_t i = 0; i + 1 < json_array_size(pairs); i += 2) {
        rd_kafka_header_add(headers, json_string_value(json_array_get(pairs, i)), -1,
                            json_string_value(json_array_get(pairs, i + 1)), -1);
    }
    send_record(
        feed,
        kafka_debezium_topic(feed, topic + strlen("bank."), strstr(topic, ".accounts") ? 3 : 1),
        (int)json_integer_value(json_object_get(record, "partition")), text_at(record, "key"),
        renamed(feed, text_at(record, "payload")), headers);
}

struct row {
    const char *table;
    int id;
    const char *note;
    int64_t lsn;
    const char *snapshot;
    const char *transaction; /* NULL in a snapshot. */
};

static void send_row(struct kafka_debezium *feed, struct row row)
{
    feed->first_id = feed->first_id == 0 && row.transaction != NULL ? row.id : feed->first_id;
    const char *previous = row.transaction != NULL && row.id > feed->first_id
                               ? scene_format("\\\"%d\\\"", row.id * 100 - 50)
                               : "null";
    char *value = mem_format(
        "{\"before\":null,\"after\":{\"id\":%d,\"note\":\"%s\"},\"source\":{\"version\":"
        "\"3.7.1.Final\",\"connector\":\"postgresql\",\"name\":\"%s\",\"ts_ms\":1,\"snapshot\":"
        "\"%s\",\"db\":\"d\",\"sequence\":\"[%s,\\\"%" PRId64 "\\\"]\",\"schema\":\"public\","
        "\"table\":\"%s\",\"txId\":%d,\"lsn\":%" PRId64 "},\"transaction\":%s,\"op\":\"%s\"}",
        row.id, row.note, feed->prefix, row.snapshot, previous, row.lsn, row.table, row.id, row.lsn,
        row.transaction != NULL ? row.transaction : "null", row.transaction != NULL ? "c" : "r");
    rd_kafka_headers_t *headers = rd_kafka_headers_new(1);
    rd_kafka_header_add(headers, "__debezium.context.runId", -1, "run", -1);
    const char *topic = kafka_debezium_topic(feed, scene_format("public.%s", row.table), 1);
    send_record(feed, topic, (int)json_integer_value(json_object_get(feed->topics, topic)),
                scene_format("{\"id\":%d}", row.id), value, headers);
    free(value);
}

void kafka_debezium_snapshot_row(struct kafka_debezium *feed, int64_t lsn, const char *table,
                                 int id, const char *flag)
{
    send_row(feed, (struct row){table, id, "", lsn, flag, NULL});
}

static void notify(struct kafka_debezium *feed, const char *type, const char *table)
{
    const char *data = table == NULL ? ""
                                     : scene_format("\"scanned_collection\":\"public.%s\","
                                                    "\"total_rows_scanned\":\"1\"",
                                                    table);
    send_record(
        feed, kafka_debezium_topic(feed, "notifications", 1), 0, "{\"id\":\"n\"}",
        scene_format("{\"id\":\"n\",\"type\":\"%s\",\"aggregate_type\":\"Initial Snapshot\","
                     "\"additional_data\":{%s},\"timestamp\":1}",
                     type, data),
        rd_kafka_headers_new(0));
}

void kafka_debezium_snapshot_counts(struct kafka_debezium *feed, const char *first,
                                    const char *second)
{
    notify(feed, "STARTED", NULL);
    notify(feed, "TABLE_SCAN_COMPLETED", first);
    notify(feed, "TABLE_SCAN_COMPLETED", second);
    notify(feed, "COMPLETED", NULL);
}

void kafka_debezium_insert(struct kafka_debezium *feed, int id, const char *table, const char *note)
{
    int order = text_equal(table, "a") ? 1 : 2;
    int lsn = id * 100 + order;
    const char *place = scene_format(
        "{\"id\":\"%d:%d\",\"total_order\":%d,\"data_collection_order\":1}", id, lsn, order);
    send_row(feed, (struct row){table, id, note, lsn, "false", place});
}

void kafka_debezium_bounds(struct kafka_debezium *feed, int id)
{
    const char *topic = kafka_debezium_topic(feed, "transaction", 1);
    const char *begin = scene_format("\"id\":\"%d:%d\"", id, id * 100 + 1);
    const char *end = scene_format("\"id\":\"%d:%d\"", id, id * 100 + 50);
    send_record(
        feed, topic, 0, scene_format("{%s}", begin),
        scene_format("{\"status\":\"BEGIN\",%s,\"event_count\":null,\"data_collections\":null,"
                     "\"ts_ms\":1}",
                     begin),
        rd_kafka_headers_new(0));
    send_record(feed, topic, 0, scene_format("{%s}", end),
                scene_format("{\"status\":\"END\",%s,\"event_count\":2,\"data_collections\":["
                             "{\"data_collection\":\"public.a\",\"event_count\":1},"
                             "{\"data_collection\":\"public.b\",\"event_count\":1}],\"ts_ms\":1}",
                             end),
                rd_kafka_headers_new(0));
}

void kafka_debezium_transaction(struct kafka_debezium *feed, int id)
{
    kafka_debezium_insert(feed, id, "a", "");
    kafka_debezium_insert(feed, id, "b", "");
    kafka_debezium_bounds(feed, id);
    kafka_debezium_flush(feed);
}
