/* Requests about a topic as a whole. Each waits for its answer, except kafka_admin_trim. */
#ifndef QUEUE_KAFKA_ADMIN_H
#define QUEUE_KAFKA_ADMIN_H

#include "queue/kafka/client.h"

/* With one partition, and settings under which Kafka loses nothing. It may exist already. */
bool kafka_admin_create(struct kafka_client *client, int broker_count, struct error *err);
bool kafka_admin_delete(struct kafka_client *client, struct error *err);

/* Asks that the records below `offset` be deleted. The answer comes to `answers`. */
void kafka_admin_trim(struct kafka_client *client, int64_t offset, rd_kafka_queue_t *answers);

/* Takes such an answer, if there is one in time. False if it is a refusal that will not pass. */
bool kafka_admin_trimmed(struct kafka_client *client, rd_kafka_queue_t *answers, int timeout_ms,
                         struct error *err);

/* Fills in the value in force for each key of the topic `name`, from `arena`; NULL if the broker
 * tells none. */
bool kafka_admin_settings(struct kafka_client *client, const char *name,
                          struct kafka_setting *settings, size_t count, struct arena *arena,
                          struct error *err);

#endif
