#include "message/decode.h"

#include "base/lsn_text.h"
#include "base/mem.h"
#include "message/record.h"

#include <stdlib.h>

struct transaction_set_contents {
    struct transaction_set set;
    struct catalog catalog;
    struct transaction *transactions;
    void *storage; /* What the transactions borrow from: a frame, or a span's bodies joined. */
};

/* A pass over the transactions of a whole frame, checking them against its header. */
struct walk {
    struct wire in;
    struct table_set *tables; /* With `catalog`; NULL to step over the descriptions. */
    struct catalog *catalog;
    lsn_t lsn;
    int64_t transaction_count;
    int64_t change_count;
};

static bool walk_next(struct walk *walk, struct transaction *transaction)
{
    while (walk->in.left > 0) {
        struct wire payload;
        uint8_t type = record_next(&walk->in, &payload);
        if (type == RECORD_TRANSACTION && record_read_transaction(payload, transaction) &&
            transaction->lsn > walk->lsn) {
            walk->lsn = transaction->lsn;
            walk->transaction_count++;
            walk->change_count += (int64_t)transaction->change_count;
            return true;
        }
        if (type != RECORD_TABLE ||
            (walk->tables && !record_read_table(payload, walk->tables, walk->catalog))) {
            wire_fail(&walk->in);
        }
    }
    return false;
}

static bool walk_finish(const struct walk *walk, const struct frame *frame, struct error *err)
{
    const struct frame_header *header = &frame->header;
    if (walk->in.failed) {
        return record_damaged(frame, "a record is malformed or out of order", err);
    }
    if (walk->transaction_count != header->transaction_count ||
        walk->change_count != header->change_count || walk->lsn > header->through_lsn) {
        return record_damaged(frame, "its transactions disagree with its header", err);
    }
    return true;
}

bool frame_each_commit(const struct frame *frame,
                       void (*visit)(void *context, lsn_t lsn, int64_t time_us), void *context,
                       struct error *err)
{
    const struct frame_header *header = &frame->header;
    if (header->kind == FRAME_WHOLE) {
        struct walk walk = {.in = {frame->body, frame->body_size, false}};
        struct transaction transaction;
        while (walk_next(&walk, &transaction)) {
            if (visit != NULL) {
                visit(context, transaction.lsn, transaction.time_us);
            }
        }
        return walk_finish(&walk, frame, err);
    }
    bool commits = header->kind == FRAME_LAST;
    if (header->transaction_count != (commits ? 1 : 0)) {
        return record_damaged(frame, "its count of transactions disagrees with its kind", err);
    }
    if (commits && visit != NULL) {
        visit(context, header->through_lsn, header->through_time_us);
    }
    return true;
}

static bool fill_from_whole(struct transaction_set_contents *contents, const struct frame *frame,
                            struct table_set *tables, struct error *err)
{
    if (frame->header.transaction_count > (int64_t)frame->body_size) {
        return record_damaged(frame, "its transactions disagree with its header", err);
    }
    size_t count = (size_t)frame->header.transaction_count;
    /* The spare element takes a transaction too many, which the walk then reports. */
    contents->transactions = mem_alloc((count + 1) * sizeof *contents->transactions);
    contents->set.transaction_count = count;
    contents->set.memory = sizeof *frame + frame->size;

    struct walk walk = {
        .in = {frame->body, frame->body_size, false},
        .tables = tables,
        .catalog = &contents->catalog,
    };
    size_t filled = 0;
    while (filled <= count && walk_next(&walk, &contents->transactions[filled])) {
        filled++;
    }
    return walk_finish(&walk, frame, err);
}

static bool is_span(struct frame *const *frames, size_t count)
{
    for (size_t i = 1; i + 1 < count; i++) {
        if (frames[i]->header.kind != FRAME_MIDDLE) {
            return false;
        }
    }
    return frames[0]->header.kind == FRAME_FIRST && frames[count - 1]->header.kind == FRAME_LAST;
}

/* Frees each frame but the last as it is copied, so that a span is never in memory twice. */
static struct wire join_bodies(struct transaction_set_contents *contents,
                               struct frame *const *frames, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        size += frames[i]->body_size;
    }
    char *joined = mem_alloc(size + 1);
    contents->storage = joined;
    contents->set.memory = size;
    size_t at = 0;
    for (size_t i = 0; i < count; i++) {
        memcpy(joined + at, frames[i]->body, frames[i]->body_size);
        at += frames[i]->body_size;
        if (i + 1 < count) {
            free(frames[i]);
        }
    }
    return (struct wire){joined, size, false};
}

static bool fill_from_span(struct transaction_set_contents *contents, struct wire in,
                           const struct frame *last, struct table_set *tables, struct error *err)
{
    struct transaction *transaction = mem_alloc(sizeof *transaction);
    *transaction = (struct transaction){last->header.through_lsn, last->header.through_time_us, 0,
                                        in.at, in.left};
    contents->transactions = transaction;
    contents->set.transaction_count = 1;
    while (in.left > 0) {
        struct wire payload;
        uint8_t type = record_next(&in, &payload);
        if (type == RECORD_CHANGE) {
            transaction->change_count++;
        } else if (type != RECORD_TABLE ||
                   !record_read_table(payload, tables, &contents->catalog)) {
            wire_fail(&in);
        }
    }
    if (in.failed || (int64_t)transaction->change_count != last->header.change_count) {
        return record_damaged(last, "the multi-frame transaction that it ends is malformed", err);
    }
    return true;
}

struct transaction_set *transaction_set_new(struct frame *const *frames, size_t count,
                                            struct table_set *tables, struct error *err)
{
    struct transaction_set_contents *contents = mem_zeroed(1, sizeof *contents);
    struct transaction_set *set = &contents->set;
    struct frame *last = frames[count - 1];
    set->contents = contents;
    set->put_time_us = last->header.put_time_us;

    bool ok;
    if (count == 1 && last->header.kind == FRAME_WHOLE) {
        contents->storage = last;
        ok = fill_from_whole(contents, last, tables, err);
    } else {
        bool complete = is_span(frames, count);
        struct wire in = join_bodies(contents, frames, count);
        ok = complete
                 ? fill_from_span(contents, in, last, tables, err)
                 : record_damaged(last, "it does not end a complete multi-frame transaction", err);
        free(last);
    }
    if (!ok) {
        transaction_set_free(set);
        return NULL;
    }
    set->transactions = contents->transactions;
    set->memory += sizeof *contents + set->transaction_count * sizeof(struct transaction) +
                   contents->catalog.capacity * sizeof(struct catalog_entry);
    return set;
}

void transaction_set_free(struct transaction_set *set)
{
    if (!set) {
        return;
    }
    struct transaction_set_contents *contents = set->contents;
    catalog_free(&contents->catalog);
    free(contents->transactions);
    free(contents->storage);
    free(contents);
}

bool transaction_set_decode(const struct transaction_set *set,
                            const struct transaction *transaction, struct arena *arena,
                            struct change *changes, struct error *err)
{
    struct wire in = {transaction->data, transaction->size, false};
    size_t count = 0;
    while (in.left > 0) {
        struct wire payload;
        uint8_t type = record_next(&in, &payload);
        if (type == RECORD_CHANGE && count < transaction->change_count &&
            record_read_change(payload, &set->contents->catalog, arena, &changes[count])) {
            count++;
        } else if (type != RECORD_TABLE) {
            wire_fail(&in);
        }
    }
    if (in.failed || count != transaction->change_count) {
        return error_set(err, ERROR_INCONSISTENT,
                         "the transaction at LSN %s is damaged: a change is malformed",
                         lsn_text(transaction->lsn).text);
    }
    return true;
}
