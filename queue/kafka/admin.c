#include "queue/kafka/admin.h"

#include "base/text.h"

#define REPLICAS 3

/* Kafka frees space a segment at a time, and its own are of 1 GB. */
#define SEGMENT_BYTES "134217728"

struct call {
    rd_kafka_AdminOptions_t *options;
    rd_kafka_queue_t *answers;
    rd_kafka_event_t *answer;
};

static struct call call_begin(struct kafka_client *client, rd_kafka_admin_op_t operation)
{
    struct call call = {
        .options = rd_kafka_AdminOptions_new(client->handle, operation),
        .answers = rd_kafka_queue_new(client->handle),
    };
    rd_kafka_AdminOptions_set_request_timeout(call.options, KAFKA_TIMEOUT_MS, NULL, 0);
    return call;
}

/* The library answers by itself when the request's time is up. */
static bool call_await(struct call *call, struct kafka_client *client, const char *doing,
                       struct error *err)
{
    while (call->answer == NULL) {
        call->answer = rd_kafka_queue_poll(call->answers, KAFKA_TIMEOUT_MS);
    }
    rd_kafka_resp_err_t code = rd_kafka_event_error(call->answer);
    return code == RD_KAFKA_RESP_ERR_NO_ERROR ||
           kafka_client_fail(client, code, doing, rd_kafka_event_error_string(call->answer), err);
}

static void call_end(struct call *call)
{
    rd_kafka_event_destroy(call->answer);
    rd_kafka_queue_destroy(call->answers);
    rd_kafka_AdminOptions_destroy(call->options);
}

static bool check_topics(struct kafka_client *client, const rd_kafka_topic_result_t **results,
                         size_t count, rd_kafka_resp_err_t harmless, const char *doing,
                         struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        rd_kafka_resp_err_t code = rd_kafka_topic_result_error(results[i]);
        if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != harmless) {
            return kafka_client_fail(client, code, doing,
                                     rd_kafka_topic_result_error_string(results[i]), err);
        }
    }
    return true;
}

static rd_kafka_NewTopic_t *describe_new_topic(const char *name, int broker_count)
{
    int replicas = broker_count < REPLICAS ? broker_count : REPLICAS;
    rd_kafka_NewTopic_t *topic =
        rd_kafka_NewTopic_new(name, 1, replicas > 0 ? replicas : 1, NULL, 0);
    rd_kafka_NewTopic_set_config(topic, "cleanup.policy", "delete");
    rd_kafka_NewTopic_set_config(topic, "retention.ms", "-1");
    rd_kafka_NewTopic_set_config(topic, "retention.bytes", "-1");
    rd_kafka_NewTopic_set_config(topic, "segment.bytes", SEGMENT_BYTES);
    rd_kafka_NewTopic_set_config(topic, "unclean.leader.election.enable", "false");
    rd_kafka_NewTopic_set_config(topic, "min.insync.replicas", replicas == REPLICAS ? "2" : "1");
    if (replicas < REPLICAS) {
        /* Where one copy may be all there is, it must be on disk before it is acknowledged. */
        rd_kafka_NewTopic_set_config(topic, "flush.messages", "1");
    }
    return topic;
}

bool kafka_admin_create(struct kafka_client *client, int broker_count, struct error *err)
{
    struct call call = call_begin(client, RD_KAFKA_ADMIN_OP_CREATETOPICS);
    rd_kafka_NewTopic_t *topic = describe_new_topic(client->address->topic, broker_count);
    rd_kafka_CreateTopics(client->handle, &topic, 1, call.options, call.answers);
    bool ok = call_await(&call, client, "create", err);
    if (ok) {
        size_t count = 0;
        const rd_kafka_topic_result_t **results = rd_kafka_CreateTopics_result_topics(
            rd_kafka_event_CreateTopics_result(call.answer), &count);
        ok = check_topics(client, results, count, RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS, "create",
                          err);
    }
    if (!ok && err->hint[0] == '\0') {
        error_record_hint(err, "create the topic yourself, with one partition, and try again");
    }
    rd_kafka_NewTopic_destroy(topic);
    call_end(&call);
    return ok;
}

bool kafka_admin_delete(struct kafka_client *client, struct error *err)
{
    struct call call = call_begin(client, RD_KAFKA_ADMIN_OP_DELETETOPICS);
    rd_kafka_DeleteTopic_t *topic = rd_kafka_DeleteTopic_new(client->address->topic);
    rd_kafka_DeleteTopics(client->handle, &topic, 1, call.options, call.answers);
    bool ok = call_await(&call, client, "delete", err);
    if (ok) {
        size_t count = 0;
        const rd_kafka_topic_result_t **results = rd_kafka_DeleteTopics_result_topics(
            rd_kafka_event_DeleteTopics_result(call.answer), &count);
        ok = check_topics(client, results, count, RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, "delete",
                          err);
    }
    rd_kafka_DeleteTopic_destroy(topic);
    call_end(&call);
    return ok;
}

void kafka_admin_trim(struct kafka_client *client, int64_t offset, rd_kafka_queue_t *answers)
{
    rd_kafka_AdminOptions_t *options =
        rd_kafka_AdminOptions_new(client->handle, RD_KAFKA_ADMIN_OP_DELETERECORDS);
    /* A wait for the followers would hold up the reads on this connection. */
    rd_kafka_AdminOptions_set_operation_timeout(options, 0, NULL, 0);
    rd_kafka_topic_partition_list_t *before = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(before, client->address->topic, 0)->offset = offset;
    rd_kafka_DeleteRecords_t *request = rd_kafka_DeleteRecords_new(before);
    rd_kafka_DeleteRecords(client->handle, &request, 1, options, answers);
    rd_kafka_DeleteRecords_destroy(request);
    rd_kafka_topic_partition_list_destroy(before);
    rd_kafka_AdminOptions_destroy(options);
}

bool kafka_admin_trimmed(struct kafka_client *client, rd_kafka_queue_t *answers, int timeout_ms,
                         struct error *err)
{
    rd_kafka_event_t *answer = rd_kafka_queue_poll(answers, timeout_ms);
    if (answer == NULL) {
        return true;
    }
    rd_kafka_resp_err_t code = rd_kafka_event_error(answer);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
        const rd_kafka_topic_partition_list_t *partitions =
            rd_kafka_DeleteRecords_result_offsets(rd_kafka_event_DeleteRecords_result(answer));
        code = partitions->cnt > 0 ? partitions->elems->err : code;
    }
    rd_kafka_event_destroy(answer);
    return code == RD_KAFKA_RESP_ERR_NO_ERROR || kafka_may_pass(code) ||
           kafka_client_fail(client, code, "delete applied records of", NULL, err);
}

static void pick_settings(const rd_kafka_ConfigResource_t *resource, struct kafka_setting *settings,
                          size_t count, struct arena *arena)
{
    size_t entry_count = 0;
    const rd_kafka_ConfigEntry_t **entries =
        rd_kafka_ConfigResource_configs(resource, &entry_count);
    for (size_t i = 0; i < entry_count; i++) {
        for (size_t j = 0; j < count; j++) {
            if (text_equal(rd_kafka_ConfigEntry_name(entries[i]), settings[j].key)) {
                settings[j].value = arena_strdup(arena, rd_kafka_ConfigEntry_value(entries[i]));
            }
        }
    }
}

bool kafka_admin_settings(struct kafka_client *client, const char *name,
                          struct kafka_setting *settings, size_t count, struct arena *arena,
                          struct error *err)
{
    static const char doing[] = "read the settings of";
    struct call call = call_begin(client, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS);
    rd_kafka_ConfigResource_t *topic = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, name);
    rd_kafka_DescribeConfigs(client->handle, &topic, 1, call.options, call.answers);
    bool ok = call_await(&call, client, doing, err);
    size_t found = 0;
    const rd_kafka_ConfigResource_t **resources =
        ok ? rd_kafka_DescribeConfigs_result_resources(
                 rd_kafka_event_DescribeConfigs_result(call.answer), &found)
           : NULL;
    for (size_t i = 0; ok && i < found; i++) {
        rd_kafka_resp_err_t code = rd_kafka_ConfigResource_error(resources[i]);
        ok =
            code == RD_KAFKA_RESP_ERR_NO_ERROR || kafka_client_fail(client, code, doing, NULL, err);
        pick_settings(resources[i], settings, count, arena);
    }
    rd_kafka_ConfigResource_destroy(topic);
    call_end(&call);
    return ok;
}
