#include "capture/queue_encoder.h"

#include "base/crash.h"
#include "base/log.h"
#include "base/mem.h"

#include <stdlib.h>

static void hand_on(void *context, struct frame *frame)
{
    struct queue_encoder *output = context;
    output->sealed = true;
    output->bytes += (int64_t)frame->size;
    queue_appender_push(output->appender, frame);
}

struct queue_encoder *queue_encoder_open(const char *name, struct queue *queue, size_t frame_limit,
                                         struct error *err)
{
    int64_t epoch = 0;
    struct queue_info info = {0};
    struct queue_appender *appender = NULL;
    if (queue_claim_writer(queue, &epoch, &info, err)) {
        CRASH_POINT("put.claimed");
        appender = queue_appender_start(queue, info.complete_lsn, err);
    } else {
        queue_free(queue);
    }
    if (!appender) {
        error_record_context(err, "queue %s", name);
        return NULL;
    }
    struct queue_encoder *output = mem_zeroed(1, sizeof *output);
    output->name = mem_strdup(name);
    output->appender = appender;
    output->limit_bytes = INT64_MAX;
    output->bytes = info.bytes;
    output->encoder = encoder_new(&(struct encoder_options){
        .epoch = epoch,
        .next_sequence = info.next_sequence,
        .through_lsn = info.complete_lsn,
        .through_time_us = info.complete_time_us,
        .frame_limit = frame_limit,
        .emit = hand_on,
        .context = output,
    });
    return output;
}

void queue_encoder_free(struct queue_encoder *output)
{
    encoder_free(output->encoder);
    queue_appender_free(output->appender);
    free(output->name);
    free(output);
}

bool queue_encoder_cut(struct queue_encoder *output, struct error *err)
{
    encoder_cut(output->encoder);
    output->sealed = false;
    return queue_appender_check(output->appender, err) || error_wrap(err, "queue %s", output->name);
}

bool queue_encoder_drain(struct queue_encoder *output, struct error *err)
{
    return queue_appender_drain(output->appender, err) || error_wrap(err, "queue %s", output->name);
}

bool queue_encoder_measure(struct queue_encoder *output, struct error *err)
{
    /* The queue may be full of a span that a dead producer left open. Its applier can drop that
     * only once it has seen a frame of our epoch. */
    encoder_announce(output->encoder);

    struct queue_info info = {0};
    if (!queue_appender_info(output->appender, &info, err)) {
        return error_wrap(err, "queue %s", output->name);
    }
    output->bytes = info.bytes;
    if (output->bytes >= output->limit_bytes && !output->said_full) {
        log_warning("queue %s is full (queue_limit_mb=%" PRId64 "): waiting for its applier to "
                    "make room; `lockstep status` says what holds it back",
                    output->name, output->limit_bytes / (int64_t)MEBIBYTE);
        output->said_full = true;
    }
    return true;
}
