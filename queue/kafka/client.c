#include "queue/kafka/client.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/stop.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* After a request to stop, a healthy cluster still gets the time to take the last frames. */
#define STOPPING_TIMEOUT_MS 2000

/* A request to a broker that has frozen must end in time to ask its successor. */
#define REQUEST_TIMEOUT_MS 5000

#define DESTROY_SECONDS 3

static const struct kafka_setting common_settings[] = {
    {"client.id", "lockstep"},
    {"allow.auto.create.topics", "false"},
    {"log_level", "0"},
    {"socket.keepalive.enable", "true"},
    {"socket.nagle.disable", "true"},
    {"socket.timeout.ms", "5000"},
    {"reconnect.backoff.ms", "50"},
    {"reconnect.backoff.max.ms", "1000"},
    {"topic.metadata.refresh.fast.interval.ms", "50"},
    /* Before version 2.0 the library takes any trusted certificate for any broker's. */
    {"ssl.endpoint.identification.algorithm", "https"},
    /* Otherwise it runs kinit through a shell, with words from the URL. */
    {"sasl.kerberos.min.time.before.relogin", "0"},
    {0},
};

/* No consumer group: where a reader stands is known from the topic and the target. Kafka's
 * checksums stay unchecked, since ours cover more and librdkafka 2.0 can abort on a wrong one. */
static const struct kafka_setting reader_settings[] = {
    {"auto.offset.reset", "error"},
    {"auto.commit.enable", "false"},
    {"enable.auto.offset.store", "false"},
    {"isolation.level", "read_uncommitted"},
    {"fetch.error.backoff.ms", "50"},
    {"queued.min.messages", "10000000"},
    {0},
};

/* The library's own message would repeat the value. */
static bool configure(rd_kafka_conf_t *conf, const struct kafka_address *address,
                      const struct kafka_setting *setting, struct error *err)
{
    char ignored[1];
    rd_kafka_conf_res_t result =
        rd_kafka_conf_set(conf, setting->key, setting->value, ignored, sizeof ignored);
    if (result == RD_KAFKA_CONF_OK) {
        return true;
    }
    error_record(
        err, ERROR_INPUT, "%s: librdkafka %s %s %s", address->display, rd_kafka_version_str(),
        result == RD_KAFKA_CONF_UNKNOWN ? "has no setting" : "refuses the value of", setting->key);
    return error_hint(err, "see librdkafka's CONFIGURATION.md");
}

static bool configure_list(rd_kafka_conf_t *conf, const struct kafka_address *address,
                           const struct kafka_setting *list, struct error *err)
{
    while (list->key != NULL && configure(conf, address, list, err)) {
        list++;
    }
    return list->key == NULL;
}

static bool configure_all(rd_kafka_conf_t *conf, const struct kafka_address *address,
                          rd_kafka_type_t type, const struct kafka_setting *own, struct error *err)
{
    const struct kafka_setting brokers = {"bootstrap.servers", address->brokers};
    bool ok = configure(conf, address, &brokers, err) &&
              configure_list(conf, address, common_settings, err) &&
              (type != RD_KAFKA_CONSUMER || configure_list(conf, address, reader_settings, err)) &&
              configure_list(conf, address, own, err);
    for (size_t i = 0; ok && i < address->setting_count; i++) {
        ok = configure(conf, address, &address->settings[i], err);
    }
    rd_kafka_conf_set_log_cb(conf, NULL);
    rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_ERROR | RD_KAFKA_EVENT_DR);
    return ok;
}

bool kafka_client_open(struct kafka_client *client, const struct kafka_address *address,
                       rd_kafka_type_t type, const struct kafka_setting *settings,
                       struct error *err)
{
    *client = (struct kafka_client){.address = address};
    char cause[512] = "";
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    if (!configure_all(conf, address, type, settings, err)) {
        rd_kafka_conf_destroy(conf);
        return false;
    }
    client->handle = rd_kafka_new(type, conf, cause, sizeof cause);
    if (client->handle == NULL) {
        rd_kafka_conf_destroy(conf);
        kafka_address_scrub(address, cause);
        error_record(err, ERROR_INPUT, "%s: %s", address->display, cause);
        return error_hint(err, "correct the settings in the URL");
    }
    client->events = rd_kafka_queue_get_main(client->handle);
    client->topic = rd_kafka_topic_new(client->handle, address->topic, NULL);
    if (client->topic == NULL) {
        kafka_client_fail(client, rd_kafka_last_error(), "open", NULL, err);
        kafka_client_close(client);
        return false;
    }
    return true;
}

static void *destroy(void *handle)
{
    rd_kafka_destroy(handle);
    return NULL;
}

/* The library waits for its threads, which a name server or a fault of its own can hold for ever.
 * A client that does not end in time is left to itself. */
static void destroy_in_time(rd_kafka_t *handle)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, destroy, handle) != 0) {
        destroy(handle);
        return;
    }
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += DESTROY_SECONDS;
    if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) != 0) {
        log_warning("a Kafka client is slow to close; not waiting for it");
        pthread_detach(thread);
    }
}

void kafka_client_close(struct kafka_client *client)
{
    if (client->handle == NULL) {
        return;
    }
    if (client->topic != NULL) {
        rd_kafka_topic_destroy(client->topic);
    }
    rd_kafka_queue_destroy(client->events);
    destroy_in_time(client->handle);
    client->handle = NULL;
}

static void note_trouble(struct kafka_client *client, rd_kafka_event_t *event)
{
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
        client->all_down = true;
        return;
    }
    client->refused = code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL;
    char *text = client->trouble;
    snprintf(text, sizeof client->trouble, "%s", rd_kafka_event_error_string(event));
    /* Timings would make each repeat of one failure look like news. */
    char *timing = strstr(text, " (after ");
    if (timing != NULL) {
        *timing = '\0';
    }
}

rd_kafka_event_t *kafka_client_poll(struct kafka_client *client, int timeout_ms)
{
    rd_kafka_event_t *event = rd_kafka_queue_poll(client->events, timeout_ms);
    while (event != NULL && rd_kafka_event_type(event) == RD_KAFKA_EVENT_ERROR) {
        note_trouble(client, event);
        rd_kafka_event_destroy(event);
        event = rd_kafka_queue_poll(client->events, 0);
    }
    return event;
}

bool kafka_may_pass(rd_kafka_resp_err_t code)
{
    switch (code) {
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
    case RD_KAFKA_RESP_ERR__QUEUE_FULL:
    case RD_KAFKA_RESP_ERR__WAIT_CACHE:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_BROKER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_REPLICA_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND:
    case RD_KAFKA_RESP_ERR_NOT_CONTROLLER:
    case RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR:
    case RD_KAFKA_RESP_ERR_FENCED_LEADER_EPOCH:
    case RD_KAFKA_RESP_ERR_UNKNOWN_LEADER_EPOCH:
    case RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE:
        return true;
    default:
        return false;
    }
}

bool kafka_client_fail(struct kafka_client *client, rd_kafka_resp_err_t code, const char *doing,
                       const char *detail, struct error *err)
{
    bool is_local = code < RD_KAFKA_RESP_ERR__END;
    if (is_local && kafka_may_pass(code) && client->trouble[0] != '\0') {
        detail = client->trouble;
    }
    error_record(err, kafka_may_pass(code) ? ERROR_UNAVAILABLE : ERROR_FAILED, "cannot %s %s: %s",
                 doing, client->address->display, detail != NULL ? detail : rd_kafka_err2str(code));
    kafka_address_scrub(client->address, err->message);
    /* Still ERROR_UNAVAILABLE: the queue is not lost, and a failover must not give it up. */
    if (is_local && client->refused) {
        return error_hint(err, "check the URL's security.protocol, ssl.* and sasl.* settings");
    }
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
        code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED) {
        err->kind = ERROR_UNAVAILABLE;
        return error_hint(err,
                          "grant the rights on topic %s that docs/reference/queues/kafka.md lists",
                          client->address->topic);
    }
    if (err->kind == ERROR_UNAVAILABLE) {
        error_record_hint(err, "check that the topic's brokers run, and can be reached from here");
    }
    return false;
}

bool kafka_keep_waiting(int64_t since_us)
{
    int64_t retry_for_ms = stop_requested() ? STOPPING_TIMEOUT_MS : KAFKA_TIMEOUT_MS;
    return clock_monotonic_us() - since_us < retry_for_ms * US_PER_MS;
}

static rd_kafka_resp_err_t read_facts(const rd_kafka_metadata_t *metadata,
                                      struct kafka_topic_facts *facts)
{
    *facts = (struct kafka_topic_facts){.broker_count = metadata->broker_cnt};
    if (metadata->topic_cnt != 1) {
        return RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    }
    const rd_kafka_metadata_topic_t *topic = metadata->topics;
    if (topic->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
        return RD_KAFKA_RESP_ERR_NO_ERROR;
    }
    facts->exists = true;
    facts->partition_count = topic->partition_cnt;
    if (topic->partition_cnt > 0) {
        facts->replica_count = topic->partitions->replica_cnt;
        facts->in_sync_count = topic->partitions->isr_cnt;
    }
    return topic->err;
}

/* The first waits are short, so that a refused connection is noticed early. They grow, so that one
 * is long enough for any round trip. Without `facts` it asks about every topic. */
static const rd_kafka_metadata_t *ask_metadata(struct kafka_client *client, int timeout_ms,
                                               struct kafka_topic_facts *facts, struct error *err)
{
    int64_t since_us = clock_monotonic_us();
    int64_t deadline_us = since_us + timeout_ms * US_PER_MS;
    for (int wait_ms = KAFKA_SLICE_MS;; wait_ms += wait_ms / 2) {
        const rd_kafka_metadata_t *metadata = NULL;
        rd_kafka_resp_err_t code =
            rd_kafka_metadata(client->handle, facts == NULL, client->topic, &metadata, wait_ms);
        if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
            code = facts != NULL ? read_facts(metadata, facts) : code;
            client->all_down = client->refused = false;
            client->trouble[0] = '\0';
            if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
                return metadata;
            }
            rd_kafka_metadata_destroy(metadata);
        }
        rd_kafka_event_destroy(kafka_client_poll(client, KAFKA_SLICE_MS / 10));
        if (!kafka_may_pass(code) || client->all_down || client->refused ||
            clock_monotonic_us() > deadline_us || !kafka_keep_waiting(since_us)) {
            kafka_client_fail(client, code, "reach", NULL, err);
            return NULL;
        }
    }
}

bool kafka_client_describe(struct kafka_client *client, int timeout_ms,
                           struct kafka_topic_facts *facts, struct error *err)
{
    const rd_kafka_metadata_t *metadata = ask_metadata(client, timeout_ms, facts, err);
    if (metadata != NULL) {
        rd_kafka_metadata_destroy(metadata);
    }
    return metadata != NULL;
}

const rd_kafka_metadata_t *kafka_client_list(struct kafka_client *client, int timeout_ms,
                                             struct error *err)
{
    return ask_metadata(client, timeout_ms, NULL, err);
}

/* `end` is RD_KAFKA_OFFSET_BEGINNING or _END. Before 2.3, rd_kafka_query_watermark_offsets does not
 * keep to its timeout when the leader is down. */
static rd_kafka_resp_err_t ask_offset(struct kafka_client *client, const char *topic,
                                      int32_t partition, int64_t end, int timeout_ms,
                                      int64_t *offset)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, topic, partition)->offset = end;
    rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(client->handle, list, timeout_ms);
    code = code != RD_KAFKA_RESP_ERR_NO_ERROR ? code : list->elems->err;
    *offset = list->elems->offset;
    rd_kafka_topic_partition_list_destroy(list);
    bool answered = code != RD_KAFKA_RESP_ERR_NO_ERROR || *offset >= 0;
    return answered ? code : RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE;
}

bool kafka_client_bounds(struct kafka_client *client, int64_t *low, int64_t *high,
                         struct error *err)
{
    return kafka_client_bounds_of(client, client->address->topic, 0, low, high, err);
}

bool kafka_client_bounds_of(struct kafka_client *client, const char *topic, int32_t partition,
                            int64_t *low, int64_t *high, struct error *err)
{
    int64_t since_us = clock_monotonic_us();
    for (int wait_ms = REQUEST_TIMEOUT_MS / 8;;
         wait_ms += wait_ms < REQUEST_TIMEOUT_MS / 2 ? wait_ms : 0) {
        rd_kafka_resp_err_t code =
            ask_offset(client, topic, partition, RD_KAFKA_OFFSET_BEGINNING, wait_ms, low);
        if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
            code = ask_offset(client, topic, partition, RD_KAFKA_OFFSET_END, wait_ms, high);
        }
        rd_kafka_event_destroy(kafka_client_poll(client, 0));
        if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
            return true;
        }
        if (!kafka_may_pass(code) || !kafka_keep_waiting(since_us)) {
            return kafka_client_fail(client, code, "read", NULL, err);
        }
        /* This also learns of a new leader. */
        struct kafka_topic_facts facts;
        if (!kafka_client_describe(client, KAFKA_TIMEOUT_MS, &facts, err)) {
            return false;
        }
        if (!facts.exists && clock_monotonic_us() - since_us > US_PER_SECOND) {
            return error_set(err, ERROR_INCONSISTENT, "the topic of %s has been deleted",
                             client->address->display);
        }
        poll(NULL, 0, KAFKA_SLICE_MS / 4);
    }
}
