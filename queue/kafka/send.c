#include "queue/kafka/send.h"

#include "base/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

/* What a record that nobody waits for is given to get out before the client ends. */
#define LAST_FLUSH_MS 500

int64_t kafka_random(void)
{
    uint64_t bits = 0;
    while (getrandom(&bits, sizeof bits, 0) != sizeof bits) {
        if (errno != EINTR) {
            abort();
        }
    }
    return (int64_t)(bits >> 2) + 1;
}

static bool connect_sender(struct kafka_sender *sender, const struct kafka_address *address,
                           struct error *err)
{
    static const struct kafka_setting settings[] = {
        {"acks", "all"},
        {"enable.idempotence", "false"},
        {"linger.ms", "0"},
        {"batch.size", "1000000"},
        {"max.in.flight", "8"},
        {"request.timeout.ms", "5000"},
        {"message.timeout.ms", "20000"},
        {"retry.backoff.ms", "50"},
        {0},
    };
    sender->key[0] = (uint64_t)kafka_random();
    return kafka_client_open(&sender->client, address, RD_KAFKA_PRODUCER, settings, err);
}

/* Each report holds its message, and with it the topic, so all are taken before the client ends. */
static void disconnect(struct kafka_sender *sender, int flush_ms)
{
    struct kafka_client *client = &sender->client;
    if (client->handle == NULL) {
        return;
    }
    int64_t deadline_us = clock_monotonic_us() + flush_ms * US_PER_MS;
    while (rd_kafka_outq_len(client->handle) > 0 && clock_monotonic_us() < deadline_us) {
        rd_kafka_event_destroy(kafka_client_poll(client, KAFKA_SLICE_MS / 10));
    }
    rd_kafka_purge(client->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    for (rd_kafka_event_t *event; (event = kafka_client_poll(client, 0)) != NULL;) {
        rd_kafka_event_destroy(event);
    }
    kafka_client_close(client);
}

void kafka_sender_close(struct kafka_sender *sender)
{
    disconnect(sender, LAST_FLUSH_MS);
    buf_free(&sender->encoded);
}

bool kafka_sender_put(struct kafka_sender *sender, const struct kafka_address *address,
                      const struct kafka_record *record, struct kafka_receipt *receipt,
                      struct error *err)
{
    struct kafka_client *client = &sender->client;
    if (client->handle == NULL && !connect_sender(sender, address, err)) {
        return false;
    }
    if (receipt == NULL || receipt->sent == 0) {
        for (rd_kafka_event_t *old; (old = kafka_client_poll(client, 0)) != NULL;) {
            rd_kafka_event_destroy(old);
        }
    }
    struct buf *encoded = &sender->encoded;
    encoded->size = 0;
    kafka_record_write(record, encoded);
    sender->key[1]++;
    if (rd_kafka_produce(client->topic, 0, RD_KAFKA_MSG_F_COPY, encoded->data, encoded->size,
                         sender->key, sizeof sender->key, receipt) != 0) {
        kafka_client_fail(client, rd_kafka_last_error(), "write to", NULL, err);
        disconnect(sender, 0);
        return false;
    }
    if (receipt != NULL) {
        receipt->sent++;
    }
    return true;
}

static void note_landing(const struct kafka_sender *sender, const rd_kafka_message_t *report,
                         struct kafka_receipt *receipt)
{
    uint64_t key[2];
    memcpy(key, report->key, sizeof key);
    int64_t place = (int64_t)(key[1] + receipt->sent - sender->key[1]) - 1;
    if (receipt->landed == 0) {
        receipt->lowest_offset = receipt->highest_offset = report->offset;
        receipt->in_order = true;
    }
    if (report->offset < receipt->lowest_offset) {
        receipt->lowest_offset = report->offset;
    }
    if (report->offset > receipt->highest_offset) {
        receipt->highest_offset = report->offset;
    }
    receipt->in_order &=
        place == (int64_t)receipt->landed && report->offset == receipt->lowest_offset + place;
    receipt->landed++;
}

bool kafka_sender_await(struct kafka_sender *sender, struct kafka_receipt *receipt,
                        struct error *err)
{
    struct kafka_client *client = &sender->client;
    rd_kafka_resp_err_t failure = RD_KAFKA_RESP_ERR_NO_ERROR;
    int64_t since_us = clock_monotonic_us();
    for (size_t answered = 0; answered < receipt->sent && failure == RD_KAFKA_RESP_ERR_NO_ERROR;) {
        rd_kafka_event_t *event = kafka_client_poll(client, KAFKA_SLICE_MS);
        if (event == NULL && !kafka_keep_waiting(since_us)) {
            failure = RD_KAFKA_RESP_ERR__MSG_TIMED_OUT;
        }
        const rd_kafka_message_t *report;
        while (event != NULL && (report = rd_kafka_event_message_next(event)) != NULL) {
            if (report->_private != receipt) {
                continue;
            }
            answered++;
            if (report->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
                note_landing(sender, report, receipt);
            } else if (report->err == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
                       report->err == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE) {
                receipt->too_large = true;
            } else {
                failure = report->err;
            }
        }
        rd_kafka_event_destroy(event);
    }
    if (failure == RD_KAFKA_RESP_ERR_NO_ERROR) {
        return true;
    }
    kafka_client_fail(client, failure, "write to", NULL, err);
    if (failure == RD_KAFKA_RESP_ERR__MSG_TIMED_OUT) {
        error_record_hint(err, "check that the brokers run, and that the topic has as many "
                               "replicas in sync as its min.insync.replicas");
    }
    disconnect(sender, 0); /* So that no late report is taken for a later record's. */
    return false;
}
