#include "queue/cursor.h"

#include "base/lsn_text.h"

#include <stdlib.h>

struct cursor cursor_at_start(const struct queue_info *info)
{
    return (struct cursor){
        .sequence = info->first_sequence,
        .complete_lsn = info->deleted_lsn,
        .complete_time_us = info->deleted_time_us,
        .maybe_in_span = info->first_sequence > 1,
    };
}

/* Why the frame cannot come next, or NULL if it can. */
static const char *find_fault(const struct cursor *cursor, const struct frame_header *header)
{
    if (header->epoch < cursor->epoch) {
        return "comes from an earlier producer than the frame before it";
    }
    bool commits = header->kind == FRAME_LAST || header->transaction_count > 0;
    if (header->through_lsn < cursor->complete_lsn ||
        (commits && header->through_lsn == cursor->complete_lsn)) {
        return "goes back to an LSN that was already complete";
    }
    /* A later epoch voids the open span. A cursor that has passed nothing knows no epoch. */
    bool same_producer = header->epoch == cursor->epoch || cursor->epoch == 0;
    bool in_span = same_producer && cursor->span_first != 0;
    bool may_continue = in_span || (same_producer && cursor->maybe_in_span);
    if ((header->kind == FRAME_WHOLE || header->kind == FRAME_FIRST) && in_span) {
        return "interrupts an unfinished transaction";
    }
    if ((header->kind == FRAME_MIDDLE || header->kind == FRAME_LAST) && !may_continue) {
        return "continues a transaction that never began";
    }
    return NULL;
}

bool cursor_pass(struct cursor *cursor, const struct frame *frame, struct error *err)
{
    const struct frame_header *header = &frame->header;
    if (header->sequence != cursor->sequence) {
        return error_set(err, ERROR_INCONSISTENT,
                         "frame %" PRId64 " is missing: frame %" PRId64 " came in its place",
                         cursor->sequence, header->sequence);
    }
    const char *fault = find_fault(cursor, header);
    if (fault != NULL) {
        return error_set(err, ERROR_INCONSISTENT, "frame %" PRId64 ", after LSN %s, %s",
                         header->sequence, lsn_text(cursor->complete_lsn).text, fault);
    }
    if (header->kind != FRAME_MIDDLE) {
        cursor->span_first = header->kind == FRAME_FIRST ? header->sequence : 0;
        cursor->maybe_in_span = false;
    }
    cursor->sequence++;
    cursor->epoch = header->epoch;
    cursor->complete_lsn = header->through_lsn;
    cursor->complete_time_us = header->through_time_us;
    return true;
}

bool cursor_next(struct cursor *cursor, struct queue *queue, struct frame **frame,
                 struct error *err)
{
    if (!queue_read(queue, cursor->sequence, frame, err)) {
        return false;
    }
    if (*frame != NULL && !cursor_pass(cursor, *frame, err)) {
        free(*frame);
        *frame = NULL;
        return false;
    }
    return true;
}

bool cursor_reread(struct queue *queue, int64_t sequence, struct frame **frame, struct error *err)
{
    return queue_read(queue, sequence, frame, err) &&
           (*frame != NULL ||
            error_set(err, ERROR_INCONSISTENT, "frame %" PRId64 " has disappeared", sequence));
}

bool cursor_was_dropped(struct queue *queue, int64_t sequence, struct queue_info *info,
                        struct error *err)
{
    struct error asking;
    struct queue_info now;
    if (!queue_info(queue, &now, &asking)) {
        *err = error_is_transient(&asking) ? asking : *err;
        return false;
    }
    if (now.first_sequence <= sequence) {
        return false;
    }
    *info = now;
    return true;
}

int64_t cursor_find_above(struct queue *queue, const struct queue_info *info, lsn_t lsn)
{
    int64_t low = info->first_sequence;
    int64_t high = info->next_sequence;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        struct error ignored;
        struct frame *frame = NULL;
        if (queue_read(queue, middle, &frame, &ignored) && frame != NULL &&
            frame->header.through_lsn <= lsn) {
            low = middle + 1;
        } else {
            high = middle;
        }
        free(frame);
    }
    return low;
}
