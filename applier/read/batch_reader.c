#include "applier/read/batch_reader.h"

#include "base/mem.h"

#include <stdlib.h>

/* A span is gathered in memory up to this size, or a quarter of the limit; beyond, it is streamed.
 */
#define SPAN_MAX_BYTES (4 * MEBIBYTE)

struct held {
    struct transaction_set *set;
    lsn_t last_lsn;
    struct held *next;
};

/* The span being passed. Its LSN comes with its last frame, so the gate cannot judge it before. */
struct span {
    int64_t first_sequence; /* 0 if none is open. */
    int64_t epoch;
    bool streamed;
    struct frame **frames;
    size_t count;
    size_t capacity;
    size_t bytes;
};

struct batch_reader {
    struct read_ahead *read_ahead;
    struct table_set *tables;
    size_t queue;

    int64_t sequence; /* Of the next frame. */
    lsn_t through_lsn;
    lsn_t last_lsn; /* Of the last transaction read. */
    struct span span;

    struct work *works; /* Those from `taken` on are still to be taken. */
    size_t taken;
    size_t work_count;
    size_t work_capacity;

    struct held *oldest;
    struct held *newest;
    size_t held_bytes;
};

struct batch_reader *batch_reader_new(struct read_ahead *read_ahead, struct table_set *tables,
                                      size_t queue, lsn_t start_lsn)
{
    const struct cursor *start = read_ahead_cursor(read_ahead);
    struct batch_reader *reader = mem_alloc(sizeof *reader);
    *reader = (struct batch_reader){
        .read_ahead = read_ahead,
        .tables = tables,
        .queue = queue,
        .sequence = start->sequence,
        .through_lsn = start->complete_lsn,
        /* A queue that has dropped nothing has no transaction below its first one. */
        .last_lsn = start->complete_lsn > start_lsn ? start->complete_lsn : LSN_NONE,
    };
    return reader;
}

static void span_let_go(struct span *span)
{
    for (size_t i = 0; i < span->count; i++) {
        free(span->frames[i]);
    }
    span->count = 0;
    span->bytes = 0;
}

static void free_held(struct batch_reader *reader, lsn_t through)
{
    while (reader->oldest != NULL && reader->oldest->last_lsn <= through) {
        struct held *held = reader->oldest;
        reader->oldest = held->next;
        reader->held_bytes -= held->set->memory;
        transaction_set_free(held->set);
        free(held);
    }
    if (reader->oldest == NULL) {
        reader->newest = NULL;
    }
}

void batch_reader_free(struct batch_reader *reader)
{
    if (reader == NULL) {
        return;
    }
    free_held(reader, LSN_MAX);
    span_let_go(&reader->span);
    free(reader->span.frames);
    free(reader->works);
    free(reader);
}

static void feed(struct batch_reader *reader, struct work work)
{
    work.after = reader->last_lsn;
    work.queue = reader->queue;
    reader->last_lsn = work.lsn;
    reader->works = mem_grow(reader->works, &reader->work_capacity, reader->work_count + 1,
                             sizeof *reader->works);
    reader->works[reader->work_count++] = work;
}

static bool read_transaction_set(struct batch_reader *reader, struct frame *const *frames,
                                 size_t count, struct error *err)
{
    enum barrier_part barrier = frames[count - 1]->header.barrier;
    struct transaction_set *set = transaction_set_new(frames, count, reader->tables, err);
    if (set == NULL) {
        return false;
    }
    /* A frame's header vouches only for its last LSN. */
    if (set->transaction_count > 0 && set->transactions[0].lsn <= reader->through_lsn) {
        transaction_set_free(set);
        return error_set(err, ERROR_INCONSISTENT,
                         "frame %" PRId64 " is damaged: it goes back to an earlier transaction",
                         reader->sequence - 1);
    }
    for (size_t i = 0; i < set->transaction_count; i++) {
        const struct transaction *transaction = &set->transactions[i];
        feed(reader, (struct work){
                         .lsn = transaction->lsn,
                         .time_us = transaction->time_us,
                         .put_time_us = set->put_time_us,
                         .change_count = (int64_t)transaction->change_count,
                         .barrier = barrier,
                         .set = set,
                         .transaction = transaction,
                     });
    }
    struct held *held = mem_alloc(sizeof *held);
    *held = (struct held){.set = set, .last_lsn = reader->last_lsn};
    *(reader->newest != NULL ? &reader->newest->next : &reader->oldest) = held;
    reader->newest = held;
    reader->held_bytes += set->memory;
    return true;
}

static void span_add(struct span *span, struct frame *frame, size_t memory_limit)
{
    if (span->first_sequence == 0) {
        span->first_sequence = frame->header.sequence;
        span->epoch = frame->header.epoch;
        /* Its beginning was dropped, so it is applied already, or the agent will refuse it. */
        span->streamed = frame->header.kind != FRAME_FIRST;
    }
    span->frames = mem_grow(span->frames, &span->capacity, span->count + 1, sizeof(struct frame *));
    span->frames[span->count++] = frame;
    span->bytes += frame->size;
    if (span->streamed || span->bytes > SPAN_MAX_BYTES || span->bytes > memory_limit / 4) {
        span->streamed = true;
        span_let_go(span);
    }
}

static bool span_commit(struct batch_reader *reader, const struct frame_header *last,
                        struct error *err)
{
    struct span *span = &reader->span;
    struct span ended = *span;
    span->first_sequence = 0;
    span->count = 0;
    span->bytes = 0;
    if (!ended.streamed) {
        return read_transaction_set(reader, ended.frames, ended.count, err);
    }
    feed(reader, (struct work){
                     .lsn = last->through_lsn,
                     .time_us = last->through_time_us,
                     .put_time_us = last->put_time_us,
                     .change_count = last->change_count,
                     .barrier = last->barrier,
                     .first_sequence = ended.first_sequence,
                     .last_sequence = last->sequence,
                 });
    return true;
}

static bool pass_frame(struct batch_reader *reader, struct frame *frame, size_t memory_limit,
                       struct error *err)
{
    const struct frame_header header = frame->header;
    bool continues = header.kind == FRAME_MIDDLE || header.kind == FRAME_LAST;
    if (!continues || header.epoch != reader->span.epoch) {
        span_let_go(&reader->span);
        reader->span.first_sequence = 0;
    }
    if (header.kind == FRAME_FIRST || continues) {
        span_add(&reader->span, frame, memory_limit);
        if (header.kind == FRAME_LAST && !span_commit(reader, &header, err)) {
            return false;
        }
    } else if (header.transaction_count == 0) {
        free(frame);
    } else if (!read_transaction_set(reader, &frame, 1, err)) {
        return false;
    }
    reader->through_lsn = header.through_lsn;
    return true;
}

bool batch_reader_can_read(const struct batch_reader *reader, lsn_t sound_lsn, size_t memory_limit)
{
    const struct cursor *checked = read_ahead_cursor(reader->read_ahead);
    return (reader->sequence < checked->sequence || checked->complete_lsn < sound_lsn) &&
           (batch_reader_memory(reader) < memory_limit || reader->oldest == NULL ||
            read_ahead_has(reader->read_ahead, reader->sequence));
}

bool batch_reader_read(struct batch_reader *reader, size_t memory_limit, size_t *size,
                       struct error *err)
{
    struct frame *frame = NULL;
    if (!read_ahead_take(reader->read_ahead, reader->sequence, &frame, err)) {
        return false;
    }
    *size = frame != NULL ? frame->size : 0;
    reader->sequence += frame != NULL;
    return frame == NULL || pass_frame(reader, frame, memory_limit, err);
}

void batch_reader_restart(struct batch_reader *reader, const struct queue_info *info)
{
    read_ahead_restart(reader->read_ahead, info);
    span_let_go(&reader->span);
    reader->span.first_sequence = 0;
    reader->sequence = info->first_sequence;
    reader->through_lsn = info->deleted_lsn;
}

int64_t batch_reader_sequence(const struct batch_reader *reader)
{
    return reader->sequence;
}

lsn_t batch_reader_through(const struct batch_reader *reader)
{
    return reader->through_lsn;
}

const struct work *batch_reader_peek(const struct batch_reader *reader)
{
    return reader->taken < reader->work_count ? &reader->works[reader->taken] : NULL;
}

void batch_reader_take(struct batch_reader *reader)
{
    if (++reader->taken == reader->work_count) {
        reader->taken = reader->work_count = 0;
    }
}

size_t batch_reader_memory(const struct batch_reader *reader)
{
    return reader->held_bytes + reader->span.bytes;
}

void batch_reader_release(struct batch_reader *reader, lsn_t lsn)
{
    while (batch_reader_peek(reader) != NULL && batch_reader_peek(reader)->lsn <= lsn) {
        batch_reader_take(reader);
    }
    free_held(reader, lsn);
}
