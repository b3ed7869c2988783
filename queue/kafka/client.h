/* A librdkafka client for one topic, with its errors in our terms. Its threads call nothing of
 * ours: what they have to say waits in a queue for whoever holds the client. */
#ifndef QUEUE_KAFKA_CLIENT_H
#define QUEUE_KAFKA_CLIENT_H

#include "queue/kafka/address.h"

#include <librdkafka/rdkafka.h>

/* How long a cluster that has answered once is waited for. It covers the election of a leader,
 * which with Kafka's defaults begins nine seconds after a broker's death. */
#define KAFKA_TIMEOUT_MS 20000

/* The longest wait between two looks at the time and at a request to stop. */
#define KAFKA_SLICE_MS 100

struct kafka_client {
    const struct kafka_address *address; /* Borrowed. */
    rd_kafka_t *handle;                  /* NULL until it is opened. */
    rd_kafka_topic_t *topic;
    rd_kafka_queue_t *events;
    bool all_down;
    bool refused;      /* TLS or SASL failed, which trying again will not fix. */
    char trouble[400]; /* The last failure of a connection. */
};

struct kafka_topic_facts {
    bool exists;
    int broker_count;
    int partition_count;
    int replica_count; /* This and the next are of the first partition. */
    int in_sync_count;
};

/* `settings` ends with a NULL key. Connects only when first used. */
bool kafka_client_open(struct kafka_client *client, const struct kafka_address *address,
                       rd_kafka_type_t type, const struct kafka_setting *settings,
                       struct error *err);
void kafka_client_close(struct kafka_client *client);

/* The next event that is not news of a connection, or NULL. The caller destroys it. */
rd_kafka_event_t *kafka_client_poll(struct kafka_client *client, int timeout_ms);

/* Sets `err` to "cannot DOING URL: cause", and is false. `detail` may be NULL. */
bool kafka_client_fail(struct kafka_client *client, rd_kafka_resp_err_t code, const char *doing,
                       const char *detail, struct error *err);

/* Whether the cause is one that an election or a reconnection ends. */
bool kafka_may_pass(rd_kafka_resp_err_t code);

/* Whether to go on with a wait that began at `since_us`. A request to stop cuts it short. */
bool kafka_keep_waiting(int64_t since_us);

/* Fails at once if every broker refuses the connection. */
bool kafka_client_describe(struct kafka_client *client, int timeout_ms,
                           struct kafka_topic_facts *facts, struct error *err);

/* The same for every topic that the client may see. The caller destroys the answer. */
const rd_kafka_metadata_t *kafka_client_list(struct kafka_client *client, int timeout_ms,
                                             struct error *err);

/* The offset of the oldest record, and that after the newest one that all replicas in sync hold. */
bool kafka_client_bounds_of(struct kafka_client *client, const char *topic, int32_t partition,
                            int64_t *low, int64_t *high, struct error *err);
/* For the client's own topic. */
bool kafka_client_bounds(struct kafka_client *client, int64_t *low, int64_t *high,
                         struct error *err);

#endif
