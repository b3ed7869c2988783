#include "message/encode.h"

#include "base/clock.h"
#include "base/invariant.h"
#include "base/mem.h"
#include "message/record.h"

#include <stdlib.h>

/* A table keeps its number for the encoder's life, so that an encoded transaction can go into
 * whichever frame turns out to have room for it. */
struct known_table {
    const struct table *table;
    uint64_t number;
    struct buf record;    /* Its description; empty until the table is first seen. */
    int64_t in_frame;     /* The sequence number of the last whole frame that described it. */
    uint64_t transaction; /* The last transaction that used it. */
};

struct encoder {
    struct encoder_options options;
    size_t body_limit;

    struct known_table *tables; /* By table id. */
    size_t table_capacity;
    uint64_t table_count;

    /* The whole frame being filled. */
    struct frame_header header;
    struct buf body;
    lsn_t sealed_lsn;

    /* The open transaction. */
    uint64_t transaction;
    struct buf records; /* In a span, those not yet handed out. */
    size_t change_count;
    size_t *used; /* The ids of its tables. */
    size_t used_count;
    size_t used_capacity;
    size_t used_size; /* Of their descriptions. */
    bool in_span;
    enum barrier_part barrier;
};

struct encoder *encoder_new(const struct encoder_options *options)
{
    struct encoder *encoder = mem_zeroed(1, sizeof *encoder);
    encoder->options = *options;
    encoder->body_limit = options->frame_limit - FRAME_HEADER_SIZE;
    encoder->header = (struct frame_header){
        .sequence = options->next_sequence,
        .epoch = options->epoch,
        .through_lsn = options->through_lsn,
        .through_time_us = options->through_time_us,
    };
    encoder->sealed_lsn = options->through_lsn;
    encoder->transaction = 1;
    return encoder;
}

void encoder_free(struct encoder *encoder)
{
    if (!encoder) {
        return;
    }
    for (size_t i = 0; i < encoder->table_capacity; i++) {
        buf_free(&encoder->tables[i].record);
    }
    free(encoder->tables);
    free(encoder->used);
    buf_free(&encoder->body);
    buf_free(&encoder->records);
    free(encoder);
}

static void seal(struct encoder *encoder, enum frame_kind kind, const char *body, size_t size)
{
    struct frame_header *header = &encoder->header;
    header->kind = kind;
    header->put_time_us = clock_wall_us();
    struct frame *frame = frame_new(header, body, size);
    header->sequence++;
    header->transaction_count = 0;
    header->change_count = 0;
    header->barrier = BARRIER_NONE;
    encoder->sealed_lsn = header->through_lsn;
    encoder->options.emit(encoder->options.context, frame);
}

static void seal_whole(struct encoder *encoder)
{
    seal(encoder, FRAME_WHOLE, encoder->body.data, encoder->body.size);
    encoder->body.size = 0;
}

void encoder_cut(struct encoder *encoder)
{
    if (encoder->header.through_lsn > encoder->sealed_lsn) {
        seal_whole(encoder);
    }
}

void encoder_announce(struct encoder *encoder)
{
    if (encoder->header.sequence == encoder->options.next_sequence) {
        seal_whole(encoder);
    }
}

static struct known_table *know_table(struct encoder *encoder, const struct table *table)
{
    size_t had = encoder->table_capacity;
    if (table->id >= had) {
        encoder->tables = mem_grow(encoder->tables, &encoder->table_capacity, table->id + 1,
                                   sizeof *encoder->tables);
        memset(&encoder->tables[had], 0, (encoder->table_capacity - had) * sizeof *encoder->tables);
    }
    struct known_table *known = &encoder->tables[table->id];
    if (known->record.size == 0) {
        known->table = table;
        known->number = encoder->table_count++;
        record_write_table(&known->record, known->number, table);
    }
    return known;
}

static void use_table(struct encoder *encoder, struct known_table *known, size_t id)
{
    known->transaction = encoder->transaction;
    if (encoder->in_span) {
        buf_add(&encoder->records, known->record.data, known->record.size);
        return;
    }
    encoder->used = mem_grow(encoder->used, &encoder->used_capacity, encoder->used_count + 1,
                             sizeof *encoder->used);
    encoder->used[encoder->used_count++] = id;
    encoder->used_size += known->record.size;
}

/* The most room that the open transaction can need in a whole frame. */
static size_t whole_size(const struct encoder *encoder)
{
    return encoder->used_size + TRANSACTION_OVERHEAD + encoder->records.size;
}

/* Puts the descriptions of the tables used so far in front of the changes. */
static void prepend_tables(struct encoder *encoder)
{
    struct buf *records = &encoder->records;
    buf_reserve(records, encoder->used_size);
    memmove(records->data + encoder->used_size, records->data, records->size);
    records->size += encoder->used_size;
    char *at = records->data;
    for (size_t i = 0; i < encoder->used_count; i++) {
        const struct buf *record = &encoder->tables[encoder->used[i]].record;
        memcpy(at, record->data, record->size);
        at += record->size;
    }
}

/* Hands out parts of the span until the rest would fit its last frame. */
static void spill(struct encoder *encoder)
{
    struct buf *records = &encoder->records;
    size_t done = 0;
    if (!encoder->in_span) {
        encoder_cut(encoder);
        prepend_tables(encoder);
        encoder->in_span = true;
        done = records->size < encoder->body_limit ? records->size : encoder->body_limit;
        seal(encoder, FRAME_FIRST, records->data, done);
    }
    for (; records->size - done > encoder->body_limit; done += encoder->body_limit) {
        seal(encoder, FRAME_MIDDLE, records->data + done, encoder->body_limit);
    }
    buf_consume(records, done);
}

void encoder_change(struct encoder *encoder, const struct change *change)
{
    struct known_table *known = know_table(encoder, change->table);
    if (known->transaction != encoder->transaction) {
        use_table(encoder, known, change->table->id);
    }
    record_write_change(&encoder->records, known->number, change);
    encoder->change_count++;
    if ((encoder->in_span ? encoder->records.size : whole_size(encoder)) > encoder->body_limit) {
        spill(encoder);
    }
}

static void end_transaction(struct encoder *encoder)
{
    /* One huge value must not leave its room allocated for good. */
    if (encoder->records.capacity > 4 * FRAME_MAX_SIZE) {
        buf_free(&encoder->records);
    }
    encoder->transaction++;
    encoder->records.size = 0;
    encoder->change_count = 0;
    encoder->used_count = 0;
    encoder->used_size = 0;
    encoder->in_span = false;
    encoder->barrier = BARRIER_NONE;
}

void encoder_barrier(struct encoder *encoder, enum barrier_part part)
{
    encoder_cut(encoder);
    encoder->barrier = part;
}

bool encoder_hand_over(struct encoder *encoder, struct encoder *to)
{
    if (encoder->in_span) {
        return false;
    }
    struct catalog catalog = {0};
    for (size_t i = 0; i < encoder->used_count; i++) {
        const struct known_table *known = &encoder->tables[encoder->used[i]];
        catalog_add(&catalog, known->number, known->table);
    }
    struct arena arena = {0};
    for (struct wire in = {encoder->records.data, encoder->records.size, false}; in.left > 0;) {
        struct wire payload;
        struct change change;
        bool is_read = record_next(&in, &payload) == RECORD_CHANGE &&
                       record_read_change(payload, &catalog, &arena, &change);
        INVARIANT(is_read);
        encoder_change(to, &change);
    }
    arena_free(&arena);
    catalog_free(&catalog);
    end_transaction(encoder);
    return true;
}

static void add_to_whole(struct encoder *encoder, lsn_t lsn, int64_t time_us)
{
    if (encoder->body.size + whole_size(encoder) > encoder->body_limit) {
        encoder_cut(encoder);
    }
    for (size_t i = 0; i < encoder->used_count; i++) {
        struct known_table *known = &encoder->tables[encoder->used[i]];
        if (known->in_frame != encoder->header.sequence) {
            known->in_frame = encoder->header.sequence;
            buf_add(&encoder->body, known->record.data, known->record.size);
        }
    }
    struct transaction transaction = {lsn, time_us, encoder->change_count, encoder->records.data,
                                      encoder->records.size};
    record_write_transaction(&encoder->body, &transaction);
}

void encoder_commit(struct encoder *encoder, lsn_t lsn, int64_t time_us)
{
    if (encoder->change_count == 0) {
        if (lsn > encoder->header.through_lsn) {
            encoder->header.through_lsn = lsn;
            encoder->header.through_time_us = time_us;
        }
        return;
    }
    if (!encoder->in_span) {
        add_to_whole(encoder, lsn, time_us);
    }
    encoder->header.transaction_count++;
    encoder->header.change_count += (int64_t)encoder->change_count;
    encoder->header.through_lsn = lsn;
    encoder->header.through_time_us = time_us;
    encoder->header.barrier = encoder->barrier;
    if (encoder->in_span) {
        seal(encoder, FRAME_LAST, encoder->records.data, encoder->records.size);
    } else if (encoder->barrier != BARRIER_NONE) {
        seal_whole(encoder);
    }
    end_transaction(encoder);
}

void encoder_abort(struct encoder *encoder)
{
    if (encoder->in_span) {
        seal(encoder, FRAME_ABORT, NULL, 0);
    }
    end_transaction(encoder);
}

int64_t encoder_time_us(const struct encoder *encoder)
{
    return encoder->header.through_time_us;
}

lsn_t encoder_lsn(const struct encoder *encoder)
{
    return encoder->header.through_lsn;
}
