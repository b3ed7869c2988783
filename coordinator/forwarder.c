#include "coordinator/forwarder.h"

#include "base/mem.h"
#include "coordinator/store/forwarding.h"
#include "message/wire.h"
#include "queue/cursor.h"

#include <stdlib.h>

/* An answer ends with the frame that takes it past this size. */
#define ANSWER_BYTES MEBIBYTE

static void add_number(struct buf *answer, int64_t number)
{
    char bytes[VARINT_MAX_SIZE];
    buf_add(answer, bytes, (size_t)(wire_put_signed(bytes, number) - bytes));
}

static bool add_info(struct buf *answer, struct queue *queue, struct error *err)
{
    struct queue_info info;
    if (!queue_info(queue, &info, err)) {
        return false;
    }
    const int64_t numbers[] = {
        info.first_sequence, info.next_sequence,   info.complete_lsn, info.complete_time_us,
        info.deleted_lsn,    info.deleted_time_us, info.bytes,        info.closed,
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        add_number(answer, numbers[i]);
    }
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
        add_number(answer, (int64_t)frame->size);
        buf_add(answer, frame->bytes, frame->size);
        free(frame);
    }
    return true;
}

static bool answer_request(struct control *control, const struct forward_request *request,
                           struct queue *queue, int64_t end, struct error *err)
{
    struct buf answer = {0};
    struct error fault;
    buf_add_char(&answer, ERROR_NONE);
    if (!(request->sequence == FORWARD_INFO
              ? add_info(&answer, queue, &fault)
              : add_frames(&answer, queue, request->sequence, end, &fault))) {
        answer.data[0] = (char)fault.kind;
        buf_add_text(&answer, fault.message);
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
