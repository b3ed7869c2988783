#include "queue/kafka/fetch.h"

#include "base/clock.h"
#include "base/mem.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define WINDOW_BYTES MEBIBYTE

/* The tail stops fetching when this much waits to be taken. */
#define TAIL_BYTES (4 * MEBIBYTE)
#define TAIL_KILOBYTES "4100"

struct kafka_tail {
    struct kafka_client client;
    rd_kafka_queue_t *records;
    int fd;
    bool running;
    int64_t offset;     /* Of the next record to come. */
    size_t taken_bytes; /* Since `records` was last found empty. */
};

static void window_clear(struct kafka_window *window)
{
    while (window->count > 0) {
        rd_kafka_message_destroy(window->messages[--window->count]);
    }
}

void kafka_window_free(struct kafka_window *window)
{
    window_clear(window);
    free(window->messages);
    *window = (struct kafka_window){0};
}

const rd_kafka_message_t *kafka_window_at(const struct kafka_window *window, int64_t offset)
{
    int64_t index = window->count > 0 ? offset - window->messages[0]->offset : -1;
    return index >= 0 && (size_t)index < window->count ? window->messages[index] : NULL;
}

static bool report_gone(const struct kafka_client *client, int64_t offset, struct error *err)
{
    return error_set(err, ERROR_INCONSISTENT,
                     "the record at offset %" PRId64 " of %s has expired or been truncated", offset,
                     client->address->display);
}

/* True, with the message destroyed or in the window, unless it tells of a lasting failure. */
static bool admit(struct kafka_client *client, rd_kafka_message_t *message, int64_t offset,
                  struct kafka_window *window, struct error *err)
{
    rd_kafka_resp_err_t code = message->err;
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR && message->offset == offset) {
        window->messages = mem_grow(window->messages, &window->capacity, window->count + 1,
                                    sizeof(rd_kafka_message_t *));
        window->messages[window->count++] = message;
        return true;
    }
    /* The end at this very offset is only a new leader that has yet to learn what is committed. */
    bool at_end = code == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    bool skipped = (at_end || code == RD_KAFKA_RESP_ERR_NO_ERROR) && message->offset > offset;
    rd_kafka_message_destroy(message);
    if (skipped || code == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
        code == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE) {
        return report_gone(client, offset, err);
    }
    if (code == RD_KAFKA_RESP_ERR__BAD_MSG || code == RD_KAFKA_RESP_ERR__BAD_COMPRESSION ||
        code == RD_KAFKA_RESP_ERR_INVALID_MSG) {
        return error_set(err, ERROR_INCONSISTENT,
                         "the record at offset %" PRId64 " of %s is damaged", offset,
                         client->address->display);
    }
    return at_end || code == RD_KAFKA_RESP_ERR_NO_ERROR || kafka_may_pass(code) ||
           kafka_client_fail(client, code, "read", NULL, err);
}

bool kafka_fetch_open(struct kafka_client *client, const struct kafka_address *address,
                      struct error *err)
{
    static const struct kafka_setting settings[] = {
        {"fetch.wait.max.ms", "1"},
        {"queued.max.messages.kbytes", "1"}, /* So it asks once, and not for what follows. */
        {"enable.partition.eof", "true"},
        {0},
    };
    return kafka_client_open(client, address, RD_KAFKA_CONSUMER, settings, err);
}

static bool is_worth_waiting(struct kafka_client *client, int64_t since_us, struct error *err)
{
    rd_kafka_event_destroy(kafka_client_poll(client, 0));
    if (!kafka_keep_waiting(since_us)) {
        return kafka_client_fail(client, RD_KAFKA_RESP_ERR__TIMED_OUT, "read", NULL, err);
    }
    struct kafka_topic_facts facts;
    return !client->all_down || kafka_client_describe(client, KAFKA_TIMEOUT_MS, &facts, err);
}

bool kafka_fetch(struct kafka_client *client, int64_t offset, struct kafka_window *window,
                 struct error *err)
{
    window_clear(window);
    if (rd_kafka_consume_start(client->topic, 0, offset) != 0) {
        return kafka_client_fail(client, rd_kafka_last_error(), "read", NULL, err);
    }
    int64_t since_us = clock_monotonic_us();
    bool ok = true;
    for (size_t bytes = 0; ok && bytes < 2 * WINDOW_BYTES;) {
        rd_kafka_message_t *message =
            rd_kafka_consume(client->topic, 0, window->count == 0 ? KAFKA_SLICE_MS : 0);
        if (message != NULL) {
            bytes += message->err == RD_KAFKA_RESP_ERR_NO_ERROR ? message->len : 0;
            ok = admit(client, message, offset + (int64_t)window->count, window, err);
        } else if (window->count > 0) {
            break;
        }
        ok = ok && (window->count > 0 || is_worth_waiting(client, since_us, err));
    }
    rd_kafka_consume_stop(client->topic, 0);
    /* A failure further on is met again by whoever reads that far. */
    return window->count > 0;
}

static void tail_stop(struct kafka_tail *tail)
{
    if (tail->running) {
        rd_kafka_consume_stop(tail->client.topic, 0);
        tail->running = false;
    }
}

static bool tail_start(struct kafka_tail *tail, int64_t offset, struct error *err)
{
    tail_stop(tail);
    tail->offset = offset;
    tail->taken_bytes = 0;
    tail->running = rd_kafka_consume_start_queue(tail->client.topic, 0, offset, tail->records) == 0;
    return tail->running ||
           kafka_client_fail(&tail->client, rd_kafka_last_error(), "read", NULL, err);
}

struct kafka_tail *kafka_tail_open(const struct kafka_address *address, int64_t offset,
                                   struct error *err)
{
    static const struct kafka_setting settings[] = {
        {"fetch.wait.max.ms", "1000"},
        {"queued.max.messages.kbytes", TAIL_KILOBYTES},
        {0},
    };
    static const uint64_t one = 1;
    struct kafka_tail *tail = mem_zeroed(1, sizeof *tail);
    tail->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    bool ok = (tail->fd >= 0 || error_errno(err, "cannot make a descriptor")) &&
              kafka_client_open(&tail->client, address, RD_KAFKA_CONSUMER, settings, err);
    if (ok) {
        tail->records = rd_kafka_queue_new(tail->client.handle);
        rd_kafka_queue_io_event_enable(tail->records, tail->fd, &one, sizeof one);
    }
    if (!ok || !tail_start(tail, offset, err)) {
        kafka_tail_close(tail);
        return NULL;
    }
    return tail;
}

void kafka_tail_close(struct kafka_tail *tail)
{
    if (tail == NULL) {
        return;
    }
    tail_stop(tail);
    if (tail->records != NULL) {
        rd_kafka_queue_destroy(tail->records);
    }
    kafka_client_close(&tail->client);
    if (tail->fd >= 0) {
        close(tail->fd);
    }
    free(tail);
}

int kafka_tail_fd(const struct kafka_tail *tail)
{
    return tail->fd;
}

void kafka_tail_clear(struct kafka_tail *tail)
{
    eventfd_t ignored;
    eventfd_read(tail->fd, &ignored);
}

bool kafka_tail_take(struct kafka_tail *tail, int64_t offset, struct kafka_window *window,
                     struct error *err)
{
    window_clear(window);
    rd_kafka_event_destroy(kafka_client_poll(&tail->client, 0));
    if ((!tail->running || offset != tail->offset) && !tail_start(tail, offset, err)) {
        return false;
    }
    for (size_t bytes = 0; bytes < WINDOW_BYTES;) {
        rd_kafka_message_t *message = rd_kafka_consume_queue(tail->records, 0);
        if (message == NULL) {
            /* If its queue has been full, the library sleeps a second before it fetches again. */
            bool may_sleep = tail->taken_bytes >= TAIL_BYTES - WINDOW_BYTES;
            tail->taken_bytes = 0;
            return !may_sleep || tail_start(tail, tail->offset, err);
        }
        bytes += message->len;
        tail->taken_bytes += message->len;
        if (!admit(&tail->client, message, tail->offset, window, err)) {
            tail_stop(tail);
            return window->count > 0;
        }
        tail->offset = offset + (int64_t)window->count;
    }
    return true;
}
