#include "ops/browse/browse.h"

#include "base/log.h"
#include "coordinator/stores.h"
#include "message/decode.h"
#include "message/json_write.h"
#include "queue/walk.h"

#include <stdlib.h>

struct browse {
    struct queue *queue;
    struct queue_walk walk;
    struct progress done; /* What is not to be printed. */
    bool unfinished;      /* Part of a long transaction has been printed. */

    struct table_set *tables;
    struct arena arena;
    struct buf line;
    FILE *out;
};

static bool print_line(struct browse *browse, lsn_t lsn, int64_t time_us,
                       const struct change *changes, size_t count, struct error *err)
{
    struct buf *line = &browse->line;
    line->size = 0;
    json_write_line(line, lsn, time_us, changes, count);
    browse->unfinished = lsn == LSN_NONE;
    return fwrite(line->data, 1, line->size, browse->out) == line->size ||
           error_errno(err, "cannot write the output");
}

/* Takes the frame. */
static bool print_whole(struct browse *browse, struct frame *frame, struct error *err)
{
    struct transaction_set *set = transaction_set_new(&frame, 1, browse->tables, err);
    bool ok = set != NULL;
    for (size_t i = 0; ok && i < set->transaction_count; i++) {
        const struct transaction *transaction = &set->transactions[i];
        if (progress_contains(&browse->done, transaction->lsn)) {
            continue;
        }
        size_t count = transaction->change_count;
        arena_reset(&browse->arena);
        struct change *changes = arena_alloc(&browse->arena, count, sizeof *changes);
        ok = transaction_set_decode(set, transaction, &browse->arena, changes, err) &&
             print_line(browse, transaction->lsn, transaction->time_us, changes, count, err);
    }
    transaction_set_free(set);
    return ok;
}

/* Prints the committed span that lies from `cursor` up to the browse's own cursor. */
static bool print_span(struct browse *browse, struct cursor cursor, struct error *err)
{
    struct span_decoder *decoder = span_decoder_new(browse->tables);
    bool ok = true;
    while (ok && cursor.sequence < browse->walk.cursor.sequence) {
        struct frame *frame = NULL;
        const struct change *changes = NULL;
        size_t count = 0;
        ok = cursor_next(&cursor, browse->queue, &frame, err) &&
             (frame || error_set(err, ERROR_INCONSISTENT, "a frame has gone from the queue")) &&
             span_decoder_next(decoder, frame, &changes, &count, err);
        if (ok && frame->header.kind == FRAME_LAST) {
            ok = print_line(browse, frame->header.through_lsn, frame->header.through_time_us,
                            changes, count, err);
        } else if (ok && count > 0) {
            ok = print_line(browse, LSN_NONE, 0, changes, count, err);
        }
        free(frame);
    }
    span_decoder_free(decoder);
    return ok;
}

/* After print_span has failed. A span that the applier has dropped since was applied. */
static bool may_pass_over(struct browse *browse, int64_t first, struct error *err)
{
    struct queue_info info;
    if (err->kind != ERROR_INCONSISTENT || !cursor_was_dropped(browse->queue, first, &info, err)) {
        return false;
    }
    if (browse->unfinished) {
        error_record(err, ERROR_FAILED,
                     "a long transaction was applied and dropped while it was being printed");
        return error_hint(err, "pause the queue, then browse again");
    }
    return true;
}

/* A span may turn out void, so it is passed over first and read again once it has committed. */
static bool print_queue(struct browse *browse, struct error *err)
{
    struct queue_walk *walk = &browse->walk;
    struct cursor span_start = {0};
    bool ok = queue_walk_start(walk, browse->queue, err);
    while (ok) {
        struct cursor before = walk->cursor;
        struct frame *frame = NULL;
        ok = queue_walk_next(walk, &frame, err);
        if (frame == NULL) {
            break;
        }
        struct frame_header header = frame->header;
        if (header.kind == FRAME_WHOLE) {
            ok = print_whole(browse, frame, err);
            continue;
        }
        free(frame);
        if (header.sequence != before.sequence) { /* Those between were dropped. */
            before = cursor_at_start(&walk->info);
        }
        if (header.kind == FRAME_FIRST) {
            span_start = before;
        } else if (header.kind == FRAME_LAST && before.span_first != 0 &&
                   !progress_contains(&browse->done, header.through_lsn)) {
            ok = print_span(browse, span_start, err) ||
                 may_pass_over(browse, span_start.sequence, err);
        }
    }
    return ok;
}

static void read_progress(struct control *control, const struct group_state *group,
                          const struct queue_state *queue, struct progress *progress)
{
    struct error err = {0};
    struct target *target =
        stores_open_target(control, group, true, (int)queue->settings.lock_timeout_ms, &err);
    if (!target || !target_read_progress(target, queue->name, progress, &err)) {
        log_warning(
            "%s; using the position in mcgsync instead, which may count applied transactions as "
            "unapplied",
            err.message);
        progress->watermark = queue->applied_lsn;
    }
    target_free(target);
}

bool browse_queue(struct control *control, const char *name, lsn_t after, FILE *out,
                  struct error *err)
{
    struct group_state *group = group_state_load(control, name, err);
    if (!group) {
        return false;
    }
    struct browse browse = {.tables = table_set_new(), .out = out};
    bool ok = false;
    const struct queue_state *queue = group_state_queue(group, name);
    if (!queue) {
        error_record(err, ERROR_INPUT, "%s is a group, and browse reads one queue", name);
        error_record_hint(err, "see its queues with: lockstep queue list");
        goto cleanup;
    }
    browse.queue =
        stores_open_queue(control, group, queue, (int)queue->settings.lock_timeout_ms, err);
    if (!browse.queue) {
        goto cleanup;
    }
    read_progress(control, group, queue, &browse.done);
    if (after > LSN_NONE) {
        progress_add(&browse.done, (struct lsn_range){LSN_NONE, after});
    }
    ok = print_queue(&browse, err) || error_wrap(err, "queue %s", name);
    queue_free(browse.queue);

cleanup:
    progress_free(&browse.done);
    buf_free(&browse.line);
    arena_free(&browse.arena);
    table_set_free(browse.tables);
    group_state_free(group);
    return ok;
}
