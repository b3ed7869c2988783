/* Writes records, with acks=all. A record may land twice or out of turn: record.h makes that
 * harmless, so neither Kafka's idempotence nor its transactions are needed. */
#ifndef QUEUE_KAFKA_SEND_H
#define QUEUE_KAFKA_SEND_H

#include "queue/kafka/client.h"
#include "queue/kafka/record.h"

/* Below the default of a broker's message.max.bytes. */
#define KAFKA_BATCH_BYTES ((size_t)1000000)

/* At most what a record and its batch take besides a piece. */
#define KAFKA_RECORD_OVERHEAD (KAFKA_HEADER_MAX_SIZE + 128)

/* Start from {0}. */
struct kafka_sender {
    struct kafka_client client;
    uint64_t key[2]; /* Random, and a count: no record has another's key, for compaction to find. */
    struct buf encoded;
};

/* Of the records queued together. Start from {0}. */
struct kafka_receipt {
    size_t sent;
    size_t landed;
    int64_t lowest_offset;
    int64_t highest_offset;
    bool in_order; /* They lie in a row, as they were sent. */
    bool too_large;
};

void kafka_sender_close(struct kafka_sender *sender);

/* Queues a record. With a `receipt`, kafka_sender_await must follow; without, nobody learns
 * whether it arrives. */
bool kafka_sender_put(struct kafka_sender *sender, const struct kafka_address *address,
                      const struct kafka_record *record, struct kafka_receipt *receipt,
                      struct error *err);

/* True if all have landed, or were only too large. After a failure any of them may yet land. */
bool kafka_sender_await(struct kafka_sender *sender, struct kafka_receipt *receipt,
                        struct error *err);

/* Never 0. */
int64_t kafka_random(void);

#endif
