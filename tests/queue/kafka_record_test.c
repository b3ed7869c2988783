/* The rules by which a topic's records add up, with no broker. */
#include "base/mem.h"
#include "queue/kafka/record.h"
#include "tests/support/scene.h"

#include <string.h>

static const char filler[100];

static struct kafka_record piece(int64_t epoch, int64_t sequence, int64_t start, size_t size)
{
    return (struct kafka_record){KAFKA_PIECE,
                                 .token = epoch,
                                 .mark = {sequence, sequence * 10, .bytes = sizeof filler},
                                 .piece_start = start,
                                 .piece = filler,
                                 .piece_size = size};
}

static bool counts(struct kafka_state *state, struct kafka_record record)
{
    return kafka_state_apply(state, &record, 1000);
}

Test(kafka_record, what_lands_twice_or_out_of_turn_is_void)
{
    struct kafka_state state = {0};
    const struct kafka_record claim = {KAFKA_CLAIM_WRITER, .token = 7};
    cr_assert(counts(&state, claim) && !counts(&state, claim) && state.writer_epoch == 1);
    cr_assert(!counts(&state, piece(1, 2, 0, 100)) && !counts(&state, piece(1, 1, 60, 40)));
    cr_assert(counts(&state, piece(1, 1, 0, 60)) && !counts(&state, piece(1, 1, 0, 60)));
    cr_assert_eq(state.end.sequence, 0);
    cr_assert(counts(&state, piece(1, 1, 60, 40)) && !counts(&state, piece(1, 1, 0, 100)));
    cr_assert(state.end.sequence == 1 && state.end.lsn == 10 && state.end.bytes == 100);

    struct kafka_record stranger = piece(1, 2, 0, 100);
    stranger.id = 5;
    cr_assert(!counts(&state, stranger));
}

Test(kafka_record, a_new_producer_voids_half_a_frame)
{
    struct kafka_state state = {.writer_epoch = 1};
    cr_assert(counts(&state, piece(1, 1, 0, 60)));
    cr_assert(counts(&state, (struct kafka_record){KAFKA_CLAIM_WRITER, .token = 7}));
    cr_assert(!counts(&state, piece(1, 1, 60, 40)) && !counts(&state, piece(2, 1, 60, 40)));
    cr_assert(counts(&state, piece(2, 1, 0, 100)) && state.end.bytes == 100);
}

Test(kafka_record, the_largest_header_fits_and_every_byte_of_it_is_checked)
{
    const struct kafka_mark far = {INT64_MAX, INT64_MAX, INT64_MIN, INT64_MAX};
    struct kafka_record record = {
        KAFKA_DROP,
        INT64_MAX,
        INT64_MAX,
        INT64_MAX,
        far,
        INT64_MAX,
        .has_state = true,
        .state = {INT64_MAX, .end = far, far, INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX, true}};
    memset(record.state.group, 'g', KAFKA_NAME_SIZE - 1);
    memset(record.state.name, 'q', KAFKA_NAME_SIZE - 1);
    struct buf bytes = {0};
    kafka_record_write(&record, &bytes);
    cr_assert_leq(bytes.size, KAFKA_HEADER_MAX_SIZE);

    /* The largest counts that a reader accepts. */
    record.state.end.sequence = record.state.end.bytes = INT64_MAX / 2;
    record.state.partial_size = record.state.writer_epoch = INT64_MAX / 2;
    bytes.size = 0;
    kafka_record_write(&record, &bytes);
    struct error err;
    struct kafka_record read;
    ASSERT_OK(kafka_record_read(bytes.data, bytes.size, &read, &err), err);
    cr_assert(read.state.closed && !read.state.truncated && read.mark.time_us == INT64_MIN);
    cr_assert(read.state.reader_token == INT64_MAX && read.state.id == INT64_MAX);
    ASSERT_TEXT(read.state.name, record.state.name);
    for (size_t i = 0; i < bytes.size; i++) {
        bytes.data[i] ^= 0x10;
        cr_assert(!kafka_record_read(bytes.data, bytes.size, &read, &err), "byte %zu", i);
        cr_assert_eq(err.kind, ERROR_INCONSISTENT);
        bytes.data[i] ^= 0x10;
    }
    buf_free(&bytes);
}

Test(kafka_record, a_state_whose_counts_would_overflow_is_damage)
{
    const struct kafka_state states[] = {{.writer_epoch = INT64_MAX},
                                         {.end.sequence = INT64_MAX},
                                         {.end.bytes = INT64_MAX},
                                         {.partial_size = -1}};
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        struct kafka_record record = {KAFKA_NOTE, .has_state = true, .state = states[i]};
        struct buf stored = {0};
        struct error err;
        kafka_record_write(&record, &stored);
        cr_assert_not(kafka_record_read(stored.data, stored.size, &record, &err));
        cr_assert_eq(err.kind, ERROR_INCONSISTENT);
        buf_free(&stored);
    }
}
