#include "coordinator/forwarder.h"

#include "base/mem.h"
#include "coordinator/forward_answer.h"
#include "coordinator/store/forwarding.h"
#include "queue/cursor.h"

#include <stdlib.h>

/* An answer ends with the frame that takes it past this size. */
#define ANSWER_BYTES MEBIBYTE

static bool add_info(struct buf *answer, struct queue *queue, struct error *err)
{
    struct queue_info info;
    if (!queue_info(queue, &info, err)) {
        return false;
    }
    forward_answer_add_info(answer, &info);
    return true;
}

/* Fails only at the first frame, so that the reader gets all that lies before a fault. */
static bool add_frames(struct buf *answer, struct queue *queue, int64_t first, int64_t end,
                       struct error *err)
{
    for (int64_t sequence = first; sequence < end && answer->size < ANSWER_BYTES; sequence++) {
        struct frame *frame = NULL;
        if (!cursor_reread(queue, sequence, &frame, err)) {
            return sequence > first;
        }
        forward_answer_add_frame(answer, frame->bytes, frame->size);
        free(frame);
    }
    return true;
}

static bool answer_request(struct control *control, const struct forward_request *request,
                           struct queue *queue, int64_t end, struct error *err)
{
    struct buf answer = {0};
    struct error fault;
    forward_answer_start(&answer);
    if (!(request->sequence == FORWARD_INFO
              ? add_info(&answer, queue, &fault)
              : add_frames(&answer, queue, request->sequence, end, &fault))) {
        forward_answer_set_fault(&answer, &fault);
    }
    bool ok = forwarding_answer(control, request, &answer, err);
    buf_free(&answer);
    return ok;
}

bool forwarder_serve(struct control *control, const char *name, struct queue *queue,
                     int64_t unchecked_sequence, struct error *err)
{
    struct forward_request requests[FORWARDING_MOST_REQUESTS];
    size_t count = 0;
    bool ok = forwarding_pending(control, name, requests, &count, err);
    for (size_t i = 0; ok && i < count; i++) {
        ok = requests[i].sequence >= unchecked_sequence ||
             answer_request(control, &requests[i], queue, unchecked_sequence, err);
    }
    return ok;
}
