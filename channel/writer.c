/* One batch is under way for each queue, and whatever gathers meanwhile makes the next. A longer
 * round trip therefore makes batches larger, up to what an appender holds, and not the queue
 * slower. */
#include "channel/writer.h"

#include "base/backoff.h"
#include "base/log.h"
#include "base/stop.h"
#include "channel/body.h"
#include "channel/protocol.h"
#include "queue/backend.h"

#include <stdlib.h>

#define BATCH_MAX_SIZE (BODY_MAX_SIZE / 2)

struct channel_writer {
    struct queue base;
    struct channel_writer_options options;
    char *name;
};

/* Fails, to end the tries, at a stop request or if the lease has been lost meanwhile. */
static bool pause_before_retry(const struct channel_writer_options *options, unsigned failures,
                               struct error *err)
{
    if (!stop_wait(-1, (int)(backoff_us(failures) / US_PER_MS))) {
        return false;
    }
    json_t *ticket = options->ticket(options->context, err);
    json_decref(ticket);
    return ticket != NULL;
}

static json_t *call(struct queue *queue, const char *name, struct frame *const *frames,
                    size_t count, struct error *err)
{
    const struct channel_writer_options *options = &((struct channel_writer *)queue)->options;
    json_t *ticket = options->ticket(options->context, err);
    if (ticket == NULL) {
        return NULL;
    }
    json_t *head = json_pack("{so}", "ticket", ticket);
    struct buf body = {0};
    body_pack(head, frames, count, &body);
    json_decref(head);

    json_t *answer = NULL;
    bool may_repeat = false;
    unsigned failures = 0;
    while ((answer = client_send(options->client, name, &body, &may_repeat, err)) == NULL &&
           may_repeat && pause_before_retry(options, failures, err)) {
        if (failures++ == 0) {
            log_warning("queue %s: %s; trying again until it works", options->name, err->message);
        }
    }
    if (answer != NULL && failures > 0) {
        log_info("queue %s: the channel works again", options->name);
    }
    buf_free(&body);
    return answer;
}

static bool read_info(struct queue *queue, struct queue_info *info, struct error *err)
{
    json_t *answer = call(queue, "info", NULL, 0, err);
    bool ok = answer != NULL && protocol_to_info(json_object_get(answer, "info"), info, err);
    json_decref(answer);
    return ok;
}

static bool claim_writer(struct queue *queue, int64_t *epoch, struct queue_info *info,
                         struct error *err)
{
    json_t *answer = call(queue, "claim", NULL, 0, err);
    bool ok = answer != NULL && protocol_to_info(json_object_get(answer, "info"), info, err);
    *epoch = protocol_int_at(answer, "epoch");
    json_decref(answer);
    return ok;
}

static bool append(struct queue *queue, struct frame *const *frames, size_t count,
                   struct error *err)
{
    for (size_t sent = 0; sent < count;) {
        size_t end = sent;
        for (size_t size = 0; end < count && size < BATCH_MAX_SIZE; end++) {
            size += frames[end]->size;
        }
        json_t *answer = call(queue, "append", frames + sent, end - sent, err);
        if (answer == NULL) {
            return false;
        }
        json_decref(answer);
        sent = end;
    }
    return true;
}

static void close_writer(struct queue *queue)
{
    free(((struct channel_writer *)queue)->name);
    free(queue);
}

struct queue *channel_writer_new(const struct channel_writer_options *options)
{
    static const struct queue_ops ops = {
        .close = close_writer,
        .info = read_info,
        .claim_writer = claim_writer,
        .append = append,
    };
    struct channel_writer *writer = mem_alloc(sizeof *writer);
    *writer = (struct channel_writer){{&ops}, *options, mem_strdup(options->name)};
    writer->options.name = writer->name;
    return &writer->base;
}
