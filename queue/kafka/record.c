#include "queue/kafka/record.h"

#include "base/mem.h"
#include "message/frame.h"
#include "message/wire.h"

#include <xxhash.h>

#define FORMAT_VERSION 1

static const char magic[4] = {'L', 'K', 'S', 'Q'};

enum {
    AT_VERSION = 4,
    AT_REQUEST = 5,
    AT_HEADER_SIZE = 6,
    AT_CHECKSUM = 8,
    AT_FIELDS = 16,
};

enum {
    FLAG_STATE = 1,
    FLAG_CLOSED = 2,
    FLAG_TRUNCATED = 4,
};

/* The numbers in their stored order, for writing and for reading. */
#define MARK_NUMBERS(mark) &(mark).sequence, &(mark).lsn, &(mark).time_us, &(mark).bytes
#define RECORD_NUMBERS(record)                                                                     \
    &(record)->id, &(record)->known_offset, &(record)->token, MARK_NUMBERS((record)->mark),        \
        &(record)->piece_start
#define STATE_NUMBERS(state)                                                                       \
    MARK_NUMBERS((state)->end), MARK_NUMBERS((state)->dropped), &(state)->partial_size,            \
        &(state)->writer_epoch, &(state)->writer_token, &(state)->reader_token

/* A piece is left out: its frame has a checksum of its own. */
static uint64_t checksum_of(const char *bytes, size_t header_size)
{
    return XXH3_64bits_withSeed(bytes + AT_FIELDS, header_size - AT_FIELDS, wire_fixed_at(bytes));
}

static char *put_numbers(char *at, const int64_t *const *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        at = wire_put_signed(at, *numbers[i]);
    }
    return at;
}

static char *put_name(char *at, const char *name)
{
    size_t size = strlen(name);
    return mempcpy(wire_put_varint(at, size), name, size);
}

void kafka_record_write(const struct kafka_record *record, struct buf *out)
{
    const struct kafka_state *state = &record->state;
    char *bytes = buf_reserve(out, KAFKA_HEADER_MAX_SIZE);
    const int64_t *const numbers[] = {RECORD_NUMBERS(record)};
    char *at = put_numbers(bytes + AT_FIELDS, numbers, COUNT_OF(numbers));
    if (record->has_state) {
        const int64_t *const state_numbers[] = {STATE_NUMBERS(state)};
        *at++ = (char)(FLAG_STATE | (state->closed ? FLAG_CLOSED : 0) |
                       (state->truncated ? FLAG_TRUNCATED : 0));
        at = put_numbers(at, state_numbers, COUNT_OF(state_numbers));
        at = put_name(put_name(at, state->group), state->name);
    } else {
        *at++ = 0;
    }
    size_t header_size = (size_t)(at - bytes);
    memcpy(bytes, magic, sizeof magic);
    bytes[AT_VERSION] = FORMAT_VERSION;
    bytes[AT_REQUEST] = (char)record->request;
    bytes[AT_HEADER_SIZE] = (char)(header_size & 0xff);
    bytes[AT_HEADER_SIZE + 1] = (char)(header_size >> 8);
    wire_put_fixed(bytes + AT_CHECKSUM, checksum_of(bytes, header_size));
    out->size += header_size;
    if (record->piece_size > 0) {
        buf_add(out, record->piece, record->piece_size);
    }
}

bool kafka_record_is_ours(const char *bytes, size_t size)
{
    return size >= AT_FIELDS && memcmp(bytes, magic, sizeof magic) == 0;
}

static void take_numbers(struct wire *in, int64_t *const *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        *numbers[i] = wire_signed(in);
    }
}

static void take_name(struct wire *in, char *name)
{
    uint64_t size = wire_varint(in);
    const char *text = wire_take(in, size);
    if (text == NULL || size >= KAFKA_NAME_SIZE) {
        wire_fail(in);
        return;
    }
    memcpy(name, text, size);
    name[size] = '\0';
}

/* Later records add to it, so it must leave them room. */
static bool is_count(int64_t number)
{
    return number >= 0 && number <= INT64_MAX / 2;
}

static bool is_valid(const struct kafka_record *record)
{
    const struct kafka_state *state = &record->state;
    if (!is_count(state->end.sequence) || !is_count(state->end.bytes) ||
        !is_count(state->partial_size) || !is_count(state->writer_epoch)) {
        return false;
    }
    if (record->request != KAFKA_PIECE) {
        return record->request >= KAFKA_NOTE && record->request <= KAFKA_PURGE;
    }
    int64_t frame_size = record->mark.bytes;
    return frame_size > 0 && frame_size <= (int64_t)FRAME_MAX_SIZE && record->piece_start >= 0 &&
           record->piece_size > 0 &&
           (int64_t)record->piece_size <= frame_size - record->piece_start;
}

bool kafka_record_read(const char *bytes, size_t size, struct kafka_record *record,
                       struct error *err)
{
    size_t header_size = (uint8_t)bytes[AT_HEADER_SIZE] | (size_t)(uint8_t)bytes[AT_HEADER_SIZE + 1]
                                                              << 8;
    if (header_size < AT_FIELDS || header_size > size ||
        wire_fixed_at(bytes + AT_CHECKSUM) != checksum_of(bytes, header_size)) {
        return error_set(err, ERROR_INCONSISTENT, "damaged record: its checksum does not match");
    }
    if (bytes[AT_VERSION] != FORMAT_VERSION) {
        error_record(err, ERROR_INPUT, "the record has a newer format than this program reads");
        return error_hint(err, "upgrade lockstep to the version that the producer runs");
    }
    *record = (struct kafka_record){
        .request = (enum kafka_request)(uint8_t)bytes[AT_REQUEST],
        .piece = bytes + header_size,
        .piece_size = size - header_size,
    };
    struct wire in = {.at = bytes + AT_FIELDS, .left = header_size - AT_FIELDS};
    int64_t *const numbers[] = {RECORD_NUMBERS(record)};
    take_numbers(&in, numbers, COUNT_OF(numbers));
    uint8_t flags = wire_byte(&in);
    record->has_state = flags & FLAG_STATE;
    if (record->has_state) {
        struct kafka_state *state = &record->state;
        int64_t *const state_numbers[] = {STATE_NUMBERS(state)};
        take_numbers(&in, state_numbers, COUNT_OF(state_numbers));
        take_name(&in, state->group);
        take_name(&in, state->name);
        state->id = record->id;
        state->closed = flags & FLAG_CLOSED;
        state->truncated = flags & FLAG_TRUNCATED;
    }
    return (!in.failed && is_valid(record)) ||
           error_set(err, ERROR_INCONSISTENT, "damaged record: its header is not valid");
}

static bool add_piece(struct kafka_state *state, const struct kafka_record *record)
{
    if (state->closed || state->truncated || record->token != state->writer_epoch ||
        record->mark.sequence != state->end.sequence + 1 ||
        record->piece_start != state->partial_size) {
        return false;
    }
    state->partial_size += (int64_t)record->piece_size;
    if (state->partial_size == record->mark.bytes) {
        int64_t earlier_bytes = state->end.bytes;
        state->end = record->mark;
        state->end.bytes += earlier_bytes;
        state->partial_size = 0;
    }
    return true;
}

static void set_writer(struct kafka_state *state, int64_t token)
{
    state->writer_epoch++;
    state->writer_token = token;
    state->partial_size = 0;
}

/* Both claims end: whoever knew the queue before has a wrong idea of where it ends. */
static void purge(struct kafka_state *state, const struct kafka_mark *point)
{
    state->end.lsn = point->lsn;
    state->end.time_us = point->time_us;
    state->dropped = state->end;
    state->reader_token = 0;
    state->truncated = false;
    set_writer(state, 0);
}

bool kafka_state_apply(struct kafka_state *state, const struct kafka_record *record, int64_t offset)
{
    if (record->id != state->id) {
        return false;
    }
    /* Its writer has seen records at offsets that were then given out again. */
    state->truncated |= offset < record->known_offset;

    bool counts = true;
    switch (record->request) {
    case KAFKA_NOTE:
        break;
    case KAFKA_PIECE:
        return add_piece(state, record);
    case KAFKA_CLAIM_WRITER:
        counts = !state->closed && record->token != state->writer_token;
        if (counts) {
            set_writer(state, record->token);
        }
        break;
    case KAFKA_CLAIM_READER:
        state->reader_token = record->token;
        break;
    case KAFKA_DROP:
        counts = record->token == state->reader_token &&
                 record->mark.sequence > state->dropped.sequence &&
                 record->mark.sequence <= state->end.sequence;
        if (counts) {
            state->dropped = record->mark;
        }
        break;
    case KAFKA_CLOSE:
    case KAFKA_OPEN:
        state->closed = record->request == KAFKA_CLOSE;
        break;
    case KAFKA_PURGE:
        counts = state->closed;
        if (counts) {
            purge(state, &record->mark);
        }
        break;
    }
    return counts;
}

bool kafka_state_leads_to(const struct kafka_state *state, const struct kafka_state *later)
{
    return later->id == state->id && later->end.sequence >= state->end.sequence &&
           later->end.bytes >= state->end.bytes && later->writer_epoch >= state->writer_epoch;
}
