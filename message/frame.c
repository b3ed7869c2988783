#include "message/frame.h"

#include "base/mem.h"
#include "message/wire.h"

#include <xxhash.h>

#define FORMAT_VERSION 1

static const char magic[4] = {'L', 'K', 'S', 'F'};

enum {
    AT_VERSION = 4,
    AT_KIND = 5,
    AT_FLAGS = 6,
    AT_CHECKSUM = 8,
    AT_BODY_SIZE = 16,
    AT_SEQUENCE = 24,
    AT_EPOCH = 32,
    AT_THROUGH_LSN = 40,
    AT_THROUGH_TIME = 48,
    AT_PUT_TIME = 56,
    AT_TRANSACTIONS = 64,
    AT_CHANGES = 72,
};

/* The bytes before the checksum seed it, so that it covers everything but itself in one pass. */
static uint64_t checksum_of(const char *bytes, size_t size)
{
    return XXH3_64bits_withSeed(bytes + AT_BODY_SIZE, size - AT_BODY_SIZE, wire_fixed_at(bytes));
}

static struct frame *frame_alloc(const struct frame_header *header, size_t body_size)
{
    struct frame *frame = mem_alloc(sizeof *frame + FRAME_HEADER_SIZE + body_size);
    frame->header = *header;
    frame->body = frame->bytes + FRAME_HEADER_SIZE;
    frame->body_size = body_size;
    frame->size = FRAME_HEADER_SIZE + body_size;
    return frame;
}

struct frame *frame_new(const struct frame_header *header, const void *body, size_t body_size)
{
    struct frame *frame = frame_alloc(header, body_size);
    char *bytes = frame->bytes;
    memset(bytes, 0, FRAME_HEADER_SIZE);
    memcpy(bytes, magic, sizeof magic);
    bytes[AT_VERSION] = FORMAT_VERSION;
    bytes[AT_KIND] = (char)header->kind;
    bytes[AT_FLAGS] = (char)header->barrier;
    wire_put_fixed(bytes + AT_BODY_SIZE, body_size);
    wire_put_fixed(bytes + AT_SEQUENCE, (uint64_t)header->sequence);
    wire_put_fixed(bytes + AT_EPOCH, (uint64_t)header->epoch);
    wire_put_fixed(bytes + AT_THROUGH_LSN, (uint64_t)header->through_lsn);
    wire_put_fixed(bytes + AT_THROUGH_TIME, (uint64_t)header->through_time_us);
    wire_put_fixed(bytes + AT_PUT_TIME, (uint64_t)header->put_time_us);
    wire_put_fixed(bytes + AT_TRANSACTIONS, (uint64_t)header->transaction_count);
    wire_put_fixed(bytes + AT_CHANGES, (uint64_t)header->change_count);
    if (body_size > 0) {
        memcpy(bytes + FRAME_HEADER_SIZE, body, body_size);
    }
    wire_put_fixed(bytes + AT_CHECKSUM, checksum_of(bytes, frame->size));
    return frame;
}

/* Every version keeps the magic and the checksum where they are, so that a newer frame can be told
 * from a damaged one. */
static bool check_envelope(const char *bytes, size_t size, struct error *err)
{
    if (size < FRAME_HEADER_SIZE || memcmp(bytes, magic, sizeof magic) != 0) {
        return error_set(err, ERROR_INCONSISTENT, "damaged frame: it has no header");
    }
    if (wire_fixed_at(bytes + AT_CHECKSUM) != checksum_of(bytes, size)) {
        return error_set(err, ERROR_INCONSISTENT, "damaged frame: its checksum does not match");
    }
    if (bytes[AT_VERSION] != FORMAT_VERSION || (uint8_t)bytes[AT_FLAGS] > BARRIER_MARKER ||
        bytes[AT_FLAGS + 1] != 0) {
        error_record(err, ERROR_INPUT, "the frame has a newer format than this program reads");
        return error_hint(err, "upgrade lockstep to the version that the producer runs");
    }
    if (wire_fixed_at(bytes + AT_BODY_SIZE) != size - FRAME_HEADER_SIZE || size > FRAME_MAX_SIZE) {
        return error_set(err, ERROR_INCONSISTENT, "damaged frame: its length is wrong");
    }
    return true;
}

struct frame *frame_parse(const void *bytes, size_t size, struct error *err)
{
    const char *stored = bytes;
    if (!check_envelope(stored, size, err)) {
        return NULL;
    }
    struct frame_header header = {
        .kind = (enum frame_kind)(uint8_t)stored[AT_KIND],
        .sequence = (int64_t)wire_fixed_at(stored + AT_SEQUENCE),
        .epoch = (int64_t)wire_fixed_at(stored + AT_EPOCH),
        .through_lsn = (lsn_t)wire_fixed_at(stored + AT_THROUGH_LSN),
        .through_time_us = (int64_t)wire_fixed_at(stored + AT_THROUGH_TIME),
        .put_time_us = (int64_t)wire_fixed_at(stored + AT_PUT_TIME),
        .transaction_count = (int64_t)wire_fixed_at(stored + AT_TRANSACTIONS),
        .change_count = (int64_t)wire_fixed_at(stored + AT_CHANGES),
        .barrier = (enum barrier_part)(uint8_t)stored[AT_FLAGS],
    };
    lsn_t least_lsn = header.kind == FRAME_LAST ? 1 : LSN_NONE; /* That of its transaction. */
    if (header.kind < FRAME_WHOLE || header.kind > FRAME_ABORT || header.through_lsn < least_lsn ||
        header.transaction_count < 0 || header.change_count < 0 ||
        (header.barrier != BARRIER_NONE && header.transaction_count != 1)) {
        error_record(err, ERROR_INCONSISTENT, "damaged frame: its header is not valid");
        return NULL;
    }
    struct frame *frame = frame_alloc(&header, size - FRAME_HEADER_SIZE);
    memcpy(frame->bytes, stored, size);
    return frame;
}
