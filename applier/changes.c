#include "applier/changes.h"

#include "base/mem.h"
#include "queue/cursor.h"

#include <stdlib.h>

/* A run ends with the transaction that takes its decoded values past this size. */
#define RUN_MAX_BYTES (8 * MEBIBYTE)

#define QUEUE_TIMEOUT_MS 5000

struct change_reader {
    struct agent_context *context;
    struct arena arena;
    struct change *changes;
    size_t capacity;
};

struct change_reader *change_reader_new(struct agent_context *context)
{
    struct change_reader *reader = mem_zeroed(1, sizeof *reader);
    reader->context = context;
    return reader;
}

void change_reader_free(struct change_reader *reader)
{
    if (reader != NULL) {
        arena_free(&reader->arena);
        free(reader->changes);
        free(reader);
    }
}

static bool stream_frame(struct queue *queue, struct span_decoder *decoder, const struct work *work,
                         int64_t sequence, const struct change **changes, size_t *count,
                         struct error *err)
{
    struct frame *frame = NULL;
    if (!cursor_reread(queue, sequence, &frame, err)) {
        return false;
    }
    bool ok = sequence > work->first_sequence || frame->header.kind == FRAME_FIRST ||
              error_set(err, ERROR_INCONSISTENT,
                        "the queue has deleted this transaction, yet the target does not have it");
    ok = ok && span_decoder_next(decoder, frame, changes, count, err);
    free(frame);
    return ok;
}

static bool stream(struct agent_context *shared, const struct work *work, change_visitor *visit,
                   void *context, struct error *err)
{
    struct queue *queue = queue_open(&shared->store, shared->publisher.group,
                                     shared->publisher.queue, QUEUE_TIMEOUT_MS, err);
    if (queue == NULL) {
        return false;
    }
    struct span_decoder *decoder = span_decoder_new(shared->tables);
    bool ok = true;
    for (int64_t sequence = work->first_sequence; ok && sequence <= work->last_sequence;
         sequence++) {
        const struct change *changes = NULL;
        size_t count = 0;
        if (atomic_load(&shared->cancelled)) {
            ok = error_set(err, ERROR_HELD, "the applier is stopping");
        } else {
            ok = stream_frame(queue, decoder, work, sequence, &changes, &count, err) &&
                 (count == 0 || visit(context, changes, count, err));
        }
    }
    span_decoder_free(decoder);
    queue_free(queue);
    return ok;
}

/* Decodes items from *next on into the reader, until the run is full. */
static bool decode_run(struct change_reader *reader, const struct batch_item *items, size_t count,
                       size_t *next, size_t *change_count, struct error *err)
{
    arena_reset(&reader->arena);
    size_t bytes = 0;
    for (; *next < count && items[*next].work.parcel != NULL && bytes < RUN_MAX_BYTES; ++*next) {
        const struct work *work = &items[*next].work;
        size_t end = *change_count + work->transaction->change_count;
        reader->changes = mem_grow(reader->changes, &reader->capacity, end, sizeof(struct change));
        if (!parcel_decode(work->parcel, work->transaction, &reader->arena,
                           reader->changes + *change_count, err)) {
            return false;
        }
        for (; *change_count < end; ++*change_count) {
            bytes += 2 * sizeof(struct value) * reader->changes[*change_count].table->column_count;
        }
    }
    return true;
}

bool change_reader_visit(struct change_reader *reader, const struct batch_item *items, size_t count,
                         change_visitor *visit, void *context, struct error *err)
{
    bool ok = true;
    for (size_t next = 0; ok && next < count;) {
        if (items[next].work.parcel == NULL) {
            ok = stream(reader->context, &items[next++].work, visit, context, err);
        } else {
            size_t change_count = 0;
            ok = decode_run(reader, items, count, &next, &change_count, err) &&
                 visit(context, reader->changes, change_count, err);
        }
    }
    return ok;
}
