/* Appends frames, and writes the other records.
 *
 * Records that land in a row at the head need no reading: nothing came between. Otherwise the
 * writer reads the end of the topic, like any reader, to learn what became of them. */
#include "queue/kafka/store.h"

#include "base/mem.h"

#include <stdlib.h>

/* Only the first record of a burst can be an anchor, so this bounds the way to one. */
#define BURST_BYTES (4 * MEBIBYTE)
#define BURST_RECORDS 1024

#define SMALLEST_LIMIT ((size_t)1900)

void kafka_stamp(const struct kafka_queue *store, struct kafka_record *record, bool with_state)
{
    record->id = store->head.state.id;
    record->known_offset = store->head.offset;
    record->has_state = with_state;
    if (with_state) {
        record->state = store->head.state;
    }
}

static bool learn(struct kafka_queue *store, const struct kafka_record *records,
                  const struct kafka_receipt *receipt, struct error *err)
{
    struct kafka_place *head = &store->head;
    if (receipt->landed == 0) {
        return true;
    }
    if (receipt->lowest_offset < head->offset) {
        return kafka_report_truncated(store, err);
    }
    if (receipt->lowest_offset == head->offset && receipt->in_order) {
        kafka_anchors_add(&store->anchors, kafka_anchor_of(&head->state, head->offset));
        for (size_t i = 0; i < receipt->landed; i++) {
            kafka_state_apply(&head->state, &records[i], head->offset++);
        }
        return true;
    }
    return kafka_refresh(store, err) &&
           (head->offset > receipt->highest_offset || kafka_report_truncated(store, err));
}

static bool send_burst(struct kafka_queue *store, struct kafka_record *records, size_t count,
                       bool *too_large, struct error *err)
{
    struct kafka_receipt receipt = {0};
    for (size_t i = 0; i < count; i++) {
        kafka_stamp(store, &records[i], i == 0);
        if (!kafka_sender_put(&store->sender, &store->address, &records[i], &receipt, err)) {
            return false;
        }
    }
    bool ok =
        kafka_sender_await(&store->sender, &receipt, err) && learn(store, records, &receipt, err);
    *too_large = receipt.too_large;
    return ok;
}

static bool report_too_large(const struct kafka_queue *store, struct error *err)
{
    error_record(err, ERROR_FAILED, "%s refuses even the smallest records as too large",
                 store->address.display);
    return error_hint(err, "set the topic's max.message.bytes to 2048 or more");
}

bool kafka_submit(struct kafka_queue *store, struct kafka_record record, struct error *err)
{
    bool too_large = false;
    return send_burst(store, &record, 1, &too_large, err) &&
           (!too_large || report_too_large(store, err));
}

static bool check_open(const struct kafka_queue *store, struct error *err)
{
    const struct kafka_state *state = &store->head.state;
    return queue_require_open(state->closed, err) &&
           (!state->truncated || kafka_report_truncated(store, err));
}

bool kafka_queue_claim_writer(struct queue *queue, int64_t *epoch, struct queue_info *info,
                              struct error *err)
{
    struct kafka_queue *store = kafka_queue_of(queue);
    const struct kafka_state *state = &store->head.state;
    const struct kafka_record claim = {.request = KAFKA_CLAIM_WRITER, .token = kafka_random()};
    if (!kafka_refresh(store, err) || !check_open(store, err) || !kafka_submit(store, claim, err) ||
        !check_open(store, err)) {
        return false;
    }
    *epoch = state->writer_epoch;
    *info = kafka_info_of(state);
    return queue_require_writer(state->writer_token == claim.token, err);
}

/* What can be read is durable already. */
bool kafka_queue_resume_writer(struct queue *queue, int64_t epoch, struct queue_info *info,
                               struct error *err)
{
    struct kafka_queue *store = kafka_queue_of(queue);
    if (!kafka_refresh(store, err) || !check_open(store, err)) {
        return false;
    }
    *info = kafka_info_of(&store->head.state);
    return queue_require_writer(store->head.state.writer_epoch == epoch, err);
}

/* Whether the frames would count if they landed at the head. */
static bool check_next(const struct kafka_queue *store, struct frame *const *frames, size_t count,
                       struct error *err)
{
    const struct kafka_state *state = &store->head.state;
    bool ok = check_open(store, err);
    for (size_t i = 0; ok && i < count; i++) {
        const struct frame_header *header = &frames[i]->header;
        ok = queue_require_writer(header->epoch == state->writer_epoch, err) &&
             queue_require_sequence(store->address.display, state->end.sequence + 1 + (int64_t)i,
                                    header->sequence, err);
    }
    return ok;
}

/* Cuts the next burst from the frames, going on where the first one was left. Under a size limit
 * the whole burst keeps to it, since the library may put all of it in one batch. */
static size_t cut_burst(const struct kafka_queue *store, struct frame *const *frames, size_t count,
                        struct kafka_record *records)
{
    size_t room = store->size_limit > 0 ? store->size_limit : BURST_BYTES;
    size_t start = (size_t)store->head.state.partial_size;
    size_t made = 0;
    for (; made < count && room > KAFKA_RECORD_OVERHEAD; made++) {
        const struct frame *frame = frames[made];
        const struct frame_header *header = &frame->header;
        size_t size = frame->size - start;
        room -= KAFKA_RECORD_OVERHEAD;
        if (size > room && made > 0) {
            break;
        }
        size = size < room ? size : room;
        records[made] = (struct kafka_record){
            .request = KAFKA_PIECE,
            .token = header->epoch,
            .mark = {header->sequence, header->through_lsn, header->through_time_us,
                     (int64_t)frame->size},
            .piece_start = (int64_t)start,
            .piece = frame->bytes + start,
            .piece_size = size,
        };
        room -= size;
        start = 0;
    }
    return made;
}

/* The limit is learned from refusals, which needs no right to read settings and follows a change.
 */
static bool lower_limit(struct kafka_queue *store, struct error *err)
{
    size_t limit = (store->size_limit > 0 ? store->size_limit : KAFKA_BATCH_BYTES) / 2;
    if (limit < SMALLEST_LIMIT) {
        return report_too_large(store, err);
    }
    store->size_limit = limit;
    return true;
}

bool kafka_queue_append(struct queue *queue, struct frame *const *frames, size_t count,
                        struct error *err)
{
    struct kafka_queue *store = kafka_queue_of(queue);
    const struct kafka_state *state = &store->head.state;
    const struct frame_header *first = &frames[0]->header;
    /* What looks wrong from an old head may be right by now. */
    if (!check_next(store, frames, count, err) &&
        !(kafka_refresh(store, err) && check_next(store, frames, count, err))) {
        return false;
    }
    size_t most = count < BURST_RECORDS ? count : BURST_RECORDS;
    struct kafka_record *records = mem_alloc(most * sizeof *records);
    bool ok = true;
    for (size_t done = 0; ok && done < count;) {
        bool too_large = false;
        size_t left = count - done;
        size_t made = cut_burst(store, frames + done, left < most ? left : most, records);
        ok = send_burst(store, records, made, &too_large, err) &&
             (!too_large || lower_limit(store, err));
        /* Under a later epoch, frames with these numbers need not be ours. */
        if (state->writer_epoch == first->epoch) {
            done = (size_t)(state->end.sequence + 1 - first->sequence);
        }
        ok = ok && (done >= count || check_next(store, frames + done, 1, err));
    }
    free(records);
    return ok;
}
