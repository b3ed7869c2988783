#include "applier/agent/changes.h"

#include "base/mem.h"
#include "coordinator/forwarded_queue.h"
#include "message/table_origins.h"
#include "queue/cursor.h"

#include <stdlib.h>
#include <string.h>

/* A run ends with the transaction that takes its decoded values past this size. */
#define RUN_MAX_BYTES (8 * MEBIBYTE)

struct change_reader {
    struct agent_context *context;
    struct arena arena;
    struct change *changes;
    size_t capacity;
    struct table_origins origins; /* Copies go by the names that tables had before a barrier. */
};

struct barrier_visit {
    change_visitor *visit;
    void *context;
    struct replay_notice *notice;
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
        table_origins_free(&reader->origins);
        free(reader->changes);
        free(reader);
    }
}

static void make_room(struct change_reader *reader, size_t count)
{
    reader->changes = mem_grow(reader->changes, &reader->capacity, count, sizeof(struct change));
}

/* Closes up the changes of the transaction `lsn` over those to tables that were copied at or after
 * it. Returns how many are left. */
static size_t drop_copied(struct change_reader *reader, lsn_t lsn, struct change *changes,
                          size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (changes[i].schema != NULL) {
            table_origins_follow(&reader->origins, changes[i].schema, NULL);
        }
        const char *name = table_origins_find(&reader->origins, changes[i].table->name);
        const struct table_copy *copy =
            name != NULL ? table_copies_find(&reader->context->copies, name) : NULL;
        if (copy == NULL || copy->lsn < lsn) {
            changes[kept++] = changes[i];
        }
    }
    return kept;
}

static bool has_changes(const struct work *work, lsn_t schema_lsn)
{
    return work->barrier != BARRIER_MARKER && work->lsn > schema_lsn;
}

/* Decodes into the reader the changes that one frame of a span completes. */
static bool stream_frame(struct change_reader *reader, struct queue *queue,
                         struct span_decoder *decoder, const struct work *work, int64_t sequence,
                         size_t *count, struct error *err)
{
    struct frame *frame = NULL;
    if (!cursor_reread(queue, sequence, &frame, err)) {
        return false;
    }
    const struct change *changes = NULL;
    bool ok =
        sequence > work->first_sequence || frame->header.kind == FRAME_FIRST ||
        error_set(err, ERROR_INCONSISTENT,
                  "this transaction is no longer in the queue, but the target does not have it");
    ok = ok && span_decoder_next(decoder, frame, &changes, count, err);
    free(frame);
    if (ok && *count > 0) {
        make_room(reader, *count);
        memcpy(reader->changes, changes, *count * sizeof *changes);
        *count = drop_copied(reader, work->lsn, reader->changes, *count);
    }
    return ok;
}

static bool stream(struct change_reader *reader, const struct work *work, change_visitor *visit,
                   void *context, struct error *err)
{
    struct agent_context *shared = reader->context;
    const struct agent_queue *from = &shared->queues[work->queue];
    struct queue *queue =
        from->is_forwarded
            ? forwarded_queue_connect(shared->control, from->name, APPLIER_QUEUE_TIMEOUT_MS, err)
            : queue_open(&from->store, shared->publisher.group, from->name,
                         APPLIER_QUEUE_TIMEOUT_MS, err);
    if (queue == NULL) {
        return false;
    }
    struct span_decoder *decoder = span_decoder_new(shared->tables);
    bool ok = true;
    for (int64_t sequence = work->first_sequence; ok && sequence <= work->last_sequence;
         sequence++) {
        size_t count = 0;
        if (atomic_load(&shared->cancelled)) {
            ok = error_set(err, ERROR_HELD, "the applier is stopping");
        } else {
            ok = stream_frame(reader, queue, decoder, work, sequence, &count, err) &&
                 (count == 0 || visit(context, reader->changes, count, err));
        }
    }
    span_decoder_free(decoder);
    queue_free(queue);
    return ok;
}

/* Closes up an item's changes over those that are not in the head, or over those that are. */
static size_t keep_part(const struct batch_item *item, bool head, struct change *changes,
                        size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if ((item->head_count > 0 && item->in_head[i]) == head) {
            changes[kept++] = changes[i];
        }
    }
    return kept;
}

/* Decodes items from *next on into the reader, until the run is full. */
static bool decode_run(struct change_reader *reader, const struct batch_item *items, size_t count,
                       bool head, size_t *next, size_t *change_count, struct error *err)
{
    arena_reset(&reader->arena);
    const struct table_copies *copies = &reader->context->copies;
    const struct table_copy *latest = table_copies_latest(copies);
    lsn_t schema_lsn = table_copies_schema_lsn(copies);
    size_t bytes = 0;
    for (; *next < count && items[*next].work.set != NULL && bytes < RUN_MAX_BYTES; ++*next) {
        const struct work *work = &items[*next].work;
        size_t added = work->transaction->change_count;
        if (items[*next].head_count == (head ? 0 : added) || !has_changes(work, schema_lsn)) {
            continue;
        }
        make_room(reader, *change_count + added);
        struct change *changes = reader->changes + *change_count;
        if (!transaction_set_decode(work->set, work->transaction, &reader->arena, changes, err)) {
            return false;
        }
        for (size_t i = 0; i < added; i++) {
            bytes += 2 * sizeof(struct value) * changes[i].table->column_count;
        }
        added = keep_part(&items[*next], head, changes, added);
        if (latest != NULL && latest->lsn >= work->lsn) {
            added = drop_copied(reader, work->lsn, changes, added);
        }
        *change_count += added;
    }
    return true;
}

/* Each statement is a run of its own, so that it can be shown while it lasts. */
static bool visit_barrier(void *context, const struct change *changes, size_t count,
                          struct error *err)
{
    const struct barrier_visit *outer = context;
    bool ok = true;
    for (size_t start = 0, end = 1; ok && start < count; start = end++) {
        const struct schema_change *schema = changes[start].schema;
        while (schema == NULL && end < count && changes[end].schema == NULL) {
            end++;
        }
        replay_notice_post(outer->notice, schema);
        ok = outer->visit(outer->context, changes + start, end - start, err);
        replay_notice_post(outer->notice, NULL);
    }
    return ok;
}

static bool visit_part(struct change_reader *reader, const struct batch_item *items, size_t count,
                       bool head, change_visitor *visit, void *context, struct error *err)
{
    bool ok = true;
    for (size_t next = 0; ok && next < count;) {
        if (items[next].work.set == NULL) {
            ok = head ||
                 !has_changes(&items[next].work,
                              table_copies_schema_lsn(&reader->context->copies)) ||
                 stream(reader, &items[next].work, visit, context, err);
            next++;
        } else {
            size_t change_count = 0;
            ok = decode_run(reader, items, count, head, &next, &change_count, err) &&
                 (change_count == 0 || visit(context, reader->changes, change_count, err));
        }
    }
    return ok;
}

bool change_reader_visit(struct change_reader *reader, const struct batch_item *items, size_t count,
                         change_visitor *visit, void *context, struct error *err)
{
    if (count == 0 || items[0].work.barrier == BARRIER_NONE) {
        return visit_part(reader, items, count, false, visit, context, err);
    }
    struct barrier_visit outer = {visit, context, &reader->context->replaying};
    bool ok = visit_part(reader, items, count, false, visit_barrier, &outer, err);
    table_origins_free(&reader->origins);
    return ok;
}

bool change_reader_visit_head(struct change_reader *reader, const struct batch *batch,
                              change_visitor *visit, void *context, struct error *err)
{
    return visit_part(reader, batch->items, batch->count, true, visit, context, err);
}
