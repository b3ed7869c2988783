/* Topics on the broker of scripts/with-kafka, handled as an administrator or an accident would. */
#ifndef TESTS_SUPPORT_KAFKA_TOPIC_H
#define TESTS_SUPPORT_KAFKA_TOPIC_H

#include <stddef.h>
#include <stdint.h>

/* A name that no other test has. */
const char *kafka_topic_name(const char *stem);
const char *kafka_topic_url(const char *topic);

/* `settings` are KEY=VALUE, and end with NULL; or it is NULL. Those left out are the broker's. */
void kafka_topic_create(const char *topic, int partitions, const char *const *settings);
void kafka_topic_configure(const char *topic, const char *const *settings);
void kafka_topic_delete(const char *topic);

/* Writes as another program would. */
void kafka_topic_write(const char *topic, const char *text);
void kafka_topic_write_bytes(const char *topic, const void *bytes, size_t size);

int64_t kafka_topic_low(const char *topic);
int64_t kafka_topic_high(const char *topic);

void kafka_topic_delete_below(const char *topic, int64_t offset);

/* Changes a byte of that record's batch in the broker's file. */
void kafka_topic_garble(const char *topic, int64_t offset);

/* Makes the topic anew with copies of some of its records. With its first few, a client finds it
 * as after the election of a replica that had no more. */
void kafka_topic_rebuild(const char *topic, const int64_t *offsets, size_t count);
void kafka_topic_truncate(const char *topic, int64_t kept);

#endif
