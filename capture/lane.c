#include "capture/lane.h"

#include "base/crash.h"
#include "base/log.h"
#include "base/mem.h"

#include <stdlib.h>

static void hand_on(void *context, struct frame *frame)
{
    struct lane *lane = context;
    lane->sealed = true;
    lane->bytes += (int64_t)frame->size;
    feed_push(lane->feed, frame);
}

struct lane *lane_open(const char *name, struct queue *queue, size_t frame_limit, struct error *err)
{
    int64_t epoch = 0;
    struct queue_info info = {0};
    struct feed *feed = NULL;
    if (queue_claim_writer(queue, &epoch, &info, err)) {
        CRASH_POINT("put.claimed");
        feed = feed_start(queue, info.complete_lsn, err);
    } else {
        queue_free(queue);
    }
    if (!feed) {
        error_record_context(err, "queue %s", name);
        return NULL;
    }
    struct lane *lane = mem_zeroed(1, sizeof *lane);
    lane->name = mem_strdup(name);
    lane->feed = feed;
    lane->limit_bytes = INT64_MAX;
    lane->bytes = info.bytes;
    lane->encoder = encoder_new(&(struct encoder_options){
        .epoch = epoch,
        .next_sequence = info.next_sequence,
        .through_lsn = info.complete_lsn,
        .through_time_us = info.complete_time_us,
        .frame_limit = frame_limit,
        .emit = hand_on,
        .context = lane,
    });
    return lane;
}

void lane_free(struct lane *lane)
{
    encoder_free(lane->encoder);
    feed_free(lane->feed);
    free(lane->name);
    free(lane);
}

bool lane_cut(struct lane *lane, struct error *err)
{
    encoder_cut(lane->encoder);
    lane->sealed = false;
    return feed_check(lane->feed, err) || error_wrap(err, "queue %s", lane->name);
}

bool lane_drain(struct lane *lane, struct error *err)
{
    return feed_drain(lane->feed, err) || error_wrap(err, "queue %s", lane->name);
}

bool lane_measure(struct lane *lane, struct error *err)
{
    /* The queue may be full of a span that a dead producer left open. Its applier can drop that
     * only once it has seen a frame of our epoch. */
    encoder_announce(lane->encoder);

    struct queue_info info = {0};
    if (!feed_info(lane->feed, &info, err)) {
        return error_wrap(err, "queue %s", lane->name);
    }
    lane->bytes = info.bytes;
    if (lane->bytes >= lane->limit_bytes && !lane->said_full) {
        log_warning("queue %s is full (queue_limit_mb=%" PRId64 "): waiting for its applier to "
                    "make room; `lockstep status` says what holds it back",
                    lane->name, lane->limit_bytes / (int64_t)MEBIBYTE);
        lane->said_full = true;
    }
    return true;
}
