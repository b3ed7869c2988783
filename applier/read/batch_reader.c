#include "applier/read/batch_reader.h"

#include "applier/common/lsn_marks.h"
#include "base/invariant.h"
#include "base/mem.h"

#include <stdlib.h>

#define SLICE_BYTES (4 * MEBIBYTE)
#define SLICE_FRAMES 4096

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
    struct queue *queue;
    struct read_ahead *read_ahead;
    struct table_set *tables;
    struct scheduler *scheduler;

    int64_t sequence; /* Of the next frame. */
    lsn_t last_lsn;   /* Of the last transaction fed. */
    struct span span;

    struct held *oldest;
    struct held *newest;
    size_t held_bytes;

    struct lsn_marks ends; /* For each LSN, the last frame that nothing above it needs. */
    int64_t released_sequence;
    int64_t dropped_sequence;
};

struct batch_reader *batch_reader_new(struct queue *queue, struct read_ahead *read_ahead,
                                      struct table_set *tables, struct scheduler *scheduler,
                                      lsn_t start_lsn)
{
    const struct cursor *start = read_ahead_cursor(read_ahead);
    struct batch_reader *reader = mem_alloc(sizeof *reader);
    *reader = (struct batch_reader){
        .queue = queue,
        .read_ahead = read_ahead,
        .tables = tables,
        .scheduler = scheduler,
        .sequence = start->sequence,
        /* A queue that has dropped nothing has no transaction below its first one. */
        .last_lsn = start->complete_lsn > start_lsn ? start->complete_lsn : LSN_NONE,
        .released_sequence = start->sequence - 1,
        .dropped_sequence = start->sequence - 1,
    };
    scheduler_fed_through(scheduler, start->complete_lsn);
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
    lsn_marks_free(&reader->ends);
    free(reader);
}

static void feed(struct batch_reader *reader, struct work work)
{
    work.after = reader->last_lsn;
    reader->last_lsn = work.lsn;
    scheduler_add(reader->scheduler, &work);
}

static bool read_transaction_set(struct batch_reader *reader, struct frame *const *frames,
                                 size_t count, struct error *err)
{
    struct transaction_set *set = transaction_set_new(frames, count, reader->tables, err);
    if (set == NULL) {
        return false;
    }
    /* A frame's header vouches only for its last LSN. */
    if (set->transaction_count > 0 && set->transactions[0].lsn <= reader->last_lsn) {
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
    if (header.kind == FRAME_FIRST) {
        /* What came before may be a void span, which no LSN will ever account for. */
        lsn_marks_add(&reader->ends, header.through_lsn, header.sequence - 1);
    }
    if (header.kind == FRAME_FIRST || continues) {
        span_add(&reader->span, frame, memory_limit);
        if (header.kind != FRAME_LAST) {
            scheduler_fed_through(reader->scheduler, header.through_lsn);
            return true;
        }
        if (!span_commit(reader, &header, err)) {
            return false;
        }
    } else if (header.transaction_count == 0) {
        free(frame);
    } else if (!read_transaction_set(reader, &frame, 1, err)) {
        return false;
    }
    scheduler_fed_through(reader->scheduler, header.through_lsn);
    lsn_marks_add(&reader->ends, header.through_lsn, header.sequence);
    return true;
}

bool batch_reader_has_more(const struct batch_reader *reader, const struct schedule_rules *rules,
                           size_t memory_limit)
{
    return reader->sequence < read_ahead_cursor(reader->read_ahead)->sequence &&
           scheduler_wants_more(reader->scheduler, rules) &&
           (batch_reader_memory(reader) < memory_limit || reader->oldest == NULL ||
            read_ahead_has(reader->read_ahead, reader->sequence));
}

bool batch_reader_advance(struct batch_reader *reader, const struct schedule_rules *rules,
                          size_t memory_limit, struct error *err)
{
    size_t bytes = 0;
    for (int frames = 0; batch_reader_has_more(reader, rules, memory_limit); frames++) {
        if (frames == SLICE_FRAMES || bytes >= SLICE_BYTES) {
            break;
        }
        struct frame *frame = read_ahead_take(reader->read_ahead, reader->sequence, err);
        if (frame == NULL) {
            return false;
        }
        reader->sequence++;
        bytes += frame->size;
        if (!pass_frame(reader, frame, memory_limit, err)) {
            return false;
        }
    }
    return true;
}

size_t batch_reader_memory(const struct batch_reader *reader)
{
    return reader->held_bytes + reader->span.bytes;
}

void batch_reader_release(struct batch_reader *reader, lsn_t lsn)
{
    const struct work *oldest = scheduler_oldest(reader->scheduler);
    INVARIANT(lsn <= scheduler_progress(reader->scheduler)->watermark);
    INVARIANT(oldest == NULL || oldest->lsn > lsn);
    free_held(reader, lsn);
    reader->released_sequence = lsn_marks_forget(&reader->ends, lsn, reader->released_sequence);
}

bool batch_reader_can_drop(const struct batch_reader *reader)
{
    return reader->dropped_sequence < reader->released_sequence;
}

bool batch_reader_drop(struct batch_reader *reader, struct error *err)
{
    /* Frames that are unread, in an open span or yet to be streamed have no other copy. */
    const struct work *oldest = scheduler_oldest(reader->scheduler);
    int64_t last = reader->released_sequence;
    INVARIANT(last < reader->sequence);
    INVARIANT(reader->span.first_sequence == 0 || last < reader->span.first_sequence);
    INVARIANT(oldest == NULL || oldest->set != NULL || last < oldest->first_sequence);
    return queue_drop(reader->queue, last, &reader->dropped_sequence, err);
}
