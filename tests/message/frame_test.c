#include "base/buf.h"
#include "base/mem.h"
#include "message/decode.h"
#include "message/encode.h"
#include "tests/support/scene.h"

#include <stdlib.h>
#include <string.h>

#define MAX_FRAMES 20000
#define MAX_COLUMNS 4
#define TABLE_COUNT 3

static struct table_set *tables;
static const struct table *shapes[TABLE_COUNT];
static struct frame *frames[MAX_FRAMES];
static size_t frame_count;
static struct error err;

static void setup(void)
{
    static const struct column columns[MAX_COLUMNS] = {
        {"id", "bigint"}, {"a", ""}, {"b b", "numeric(10,2)"}, {"c", "text"}};
    scene_enter();
    scene_seed(7);
    tables = table_set_new();
    shapes[0] = table_set_intern(tables, &(struct table){"t", columns, 1, 0});
    shapes[1] = table_set_intern(tables, &(struct table){"t", columns, MAX_COLUMNS, 0});
    shapes[2] = table_set_intern(tables, &(struct table){"other.u", columns, 2, 0});
}

static void forget_frames(void)
{
    while (frame_count > 0) {
        free(frames[--frame_count]);
    }
}

static void teardown(void)
{
    forget_frames();
    table_set_free(tables);
    scene_leave();
}

TestSuite(frame, .init = setup, .fini = teardown);

static void keep(void *context, struct frame *frame)
{
    (void)context;
    if (frame_count == MAX_FRAMES) {
        cr_assert_fail("too many frames");
    }
    frames[frame_count++] = frame;
}

static struct encoder *new_encoder(size_t limit)
{
    return encoder_new(&(struct encoder_options){
        .epoch = 1, .next_sequence = 1, .frame_limit = limit, .emit = keep});
}

static struct value random_value(enum value_kind lowest)
{
    static const int64_t integers[] = {0, -1, 63, 64, -65, INT64_MAX, INT64_MIN};
    static const char text[400] = "some\0text \xff";
    struct value value = {.kind = lowest + (unsigned)scene_random(VALUE_BYTES + 1 - lowest)};
    if (value.kind == VALUE_BOOL) {
        value.boolean = scene_random(2) == 1;
    } else if (value.kind == VALUE_INT) {
        value.integer = integers[scene_random(COUNT_OF(integers))];
    } else if (value.kind == VALUE_FLOAT) {
        value.real = (double)scene_random(1000) / -7;
    } else if (value.kind >= VALUE_DECIMAL) {
        value.data = text;
        value.size = (uint32_t)scene_random(scene_random(10) == 0 ? sizeof text : 12);
    }
    return value;
}

static void describe_values(struct buf *out, const struct value *values, size_t count)
{
    for (size_t i = 0; values && i < count; i++) {
        const struct value *value = &values[i];
        buf_add_format(out, " %d:", value->kind);
        if (value->kind == VALUE_BOOL) {
            buf_add_format(out, "%d", value->boolean);
        } else if (value->kind == VALUE_INT) {
            buf_add_format(out, "%" PRId64, value->integer);
        } else if (value->kind == VALUE_FLOAT) {
            buf_add_format(out, "%a", value->real);
        } else if (value->kind >= VALUE_DECIMAL) {
            buf_add(out, value->data, value->size);
        }
    }
    buf_add_char(out, '|');
}

static void describe(struct buf *out, const struct change *changes, size_t count)
{
    for (const struct change *change = changes; count-- > 0; change++) {
        buf_add_format(out, "%s %zu", change_op_name(change->op), change->table->id);
        describe_values(out, change->key, change->table->column_count);
        describe_values(out, change->row, change->table->column_count);
    }
}

static void describe_commit(void *out, lsn_t lsn, int64_t time_us)
{
    buf_add_format(out, "commit %" PRI_LSN " %" PRId64 "\n", lsn, time_us);
}

static void encode_random_change(struct encoder *encoder, struct buf *expected)
{
    struct value key[MAX_COLUMNS];
    struct value row[MAX_COLUMNS];
    for (size_t i = 0; i < MAX_COLUMNS; i++) {
        key[i] = random_value(i == 0 ? VALUE_NULL : VALUE_ABSENT);
        row[i] = random_value(VALUE_ABSENT);
    }
    enum change_op op = CHANGE_INSERT + (unsigned)scene_random(4);
    struct change change = {op, shapes[scene_random(TABLE_COUNT)],
                            op == CHANGE_UPDATE || op == CHANGE_DELETE ? key : NULL,
                            op == CHANGE_INSERT || op == CHANGE_UPDATE ? row : NULL,
                            .schema = NULL};
    encoder_change(encoder, &change);
    describe(expected, &change, 1);
}

/* Commits, heartbeats, aborts and cuts at random. Returns the last LSN. */
static lsn_t encode_random_stream(size_t limit, int rounds, struct buf *expected)
{
    struct encoder *encoder = new_encoder(limit);
    lsn_t lsn = LSN_NONE;
    for (int round = 0; round < rounds; round++) {
        size_t mark = expected->size;
        uint64_t count = scene_random(scene_random(5) == 0 ? 20 : 3);
        for (uint64_t i = 0; i < count; i++) {
            encode_random_change(encoder, expected);
            if (scene_random(20) == 0) {
                encoder_cut(encoder);
            }
        }
        if (scene_random(8) == 0) {
            encoder_abort(encoder);
            expected->size = mark;
            continue;
        }
        lsn += 1 + (lsn_t)scene_random(1000);
        encoder_commit(encoder, lsn, 5000 - lsn);
        if (count > 0) {
            describe_commit(expected, lsn, 5000 - lsn);
        }
    }
    encoder_cut(encoder);
    encoder_free(encoder);
    return lsn;
}

/* Decodes copies of frames[first] to frames[last]. */
static bool describe_parcel(size_t first, size_t last, struct buf *out)
{
    size_t count = last - first + 1;
    struct frame **copies = mem_zeroed(count, sizeof(struct frame *));
    for (size_t i = 0; i < count; i++) {
        copies[i] = frame_parse(frames[first + i]->bytes, frames[first + i]->size, &err);
    }
    struct transaction_set *set = transaction_set_new(copies, count, tables, &err);
    free(copies);
    struct arena arena = {0};
    bool ok = set != NULL;
    for (size_t i = 0; ok && i < set->transaction_count; i++) {
        const struct transaction *transaction = &set->transactions[i];
        struct change *changes = arena_alloc(&arena, transaction->change_count, sizeof *changes);
        ok = transaction_set_decode(set, transaction, &arena, changes, &err);
        describe(out, changes, ok ? transaction->change_count : 0);
        describe_commit(out, transaction->lsn, transaction->time_us);
    }
    arena_free(&arena);
    transaction_set_free(set);
    return ok;
}

static bool describe_streamed(size_t first, size_t last, struct buf *out)
{
    struct span_decoder *decoder = span_decoder_new(tables);
    bool ok = true;
    for (size_t i = first; ok && i <= last; i++) {
        const struct change *changes = NULL;
        size_t count = 0;
        ok = span_decoder_next(decoder, frames[i], &changes, &count, &err);
        describe(out, changes, count);
        ok = ok && frame_each_commit(frames[i], describe_commit, out, &err);
    }
    span_decoder_free(decoder);
    return ok;
}

static bool describe_frames(bool streamed, struct buf *out)
{
    bool ok = true;
    size_t first = 0;
    for (size_t i = 0; ok && i < frame_count; i++) {
        enum frame_kind kind = frames[i]->header.kind;
        if (kind == FRAME_FIRST) {
            first = i;
        } else if (kind == FRAME_WHOLE) {
            ok = describe_parcel(i, i, out);
        } else if (kind == FRAME_LAST) {
            ok = streamed ? describe_streamed(first, i, out) : describe_parcel(first, i, out);
        }
    }
    return ok;
}

static void assert_decodes_to(bool streamed, const struct buf *expected)
{
    struct buf actual = {0};
    ASSERT_OK(describe_frames(streamed, &actual), err);
    cr_assert_eq(actual.size, expected->size);
    cr_assert_eq(memcmp(buf_text(&actual), expected->data, actual.size), 0);
    buf_free(&actual);
}

Test(frame, random_streams_come_back_the_same_at_any_limit)
{
    for (size_t round = 0; round < 120; round++) {
        size_t limit = round == 0 ? FRAME_MAX_SIZE : FRAME_HEADER_SIZE + 1 + round * round / 12;
        struct buf expected = {0};
        lsn_t lsn = encode_random_stream(limit, 40, &expected);
        bool sound = true;
        for (size_t i = 0; i < frame_count; i++) {
            sound &= frames[i]->size <= limit && frames[i]->header.sequence == (int64_t)i + 1;
        }
        cr_assert(sound, "limit %zu", limit);
        cr_assert_eq(frames[frame_count - 1]->header.through_lsn, lsn);
        assert_decodes_to(false, &expected);
        assert_decodes_to(true, &expected);
        buf_free(&expected);
        forget_frames();
    }
}

Test(frame, nothing_new_seals_nothing)
{
    struct encoder *encoder = new_encoder(FRAME_MAX_SIZE);
    encoder_cut(encoder);
    encoder_commit(encoder, 5, 1);
    encoder_cut(encoder);
    encoder_commit(encoder, 5, 2);
    encoder_abort(encoder);
    encoder_announce(encoder);
    encoder_cut(encoder);
    cr_assert_eq(frame_count, 1);
    cr_assert_eq(frames[0]->size, FRAME_HEADER_SIZE);
    encoder_free(encoder);
}

Test(frame, the_bytes_are_those_documented)
{
    static const char body[] = "\x01\x0e\x00\x01t\x01\x02id\x06"
                               "bigint"
                               "\x02\x0a\xac\x02\x02\x01\x03\x04\x01\x00\x03\x03";
    struct encoder *encoder = new_encoder(FRAME_MAX_SIZE);
    struct value row = {.kind = VALUE_INT, .integer = -2};
    encoder_change(encoder, &(struct change){CHANGE_INSERT, shapes[0], NULL, &row, .schema = NULL});
    encoder_commit(encoder, 300, 1);
    encoder_cut(encoder);
    encoder_free(encoder);
    cr_assert_eq(frames[0]->body_size, sizeof body - 1);
    cr_assert_eq(memcmp(frames[0]->body, body, sizeof body - 1), 0);
    cr_assert_eq(memcmp(frames[0]->bytes, "LKSF\x01\x01\x00\x00", 8), 0);
    cr_assert_eq(memcmp(frames[0]->bytes + 40, "\x2c\x01\0\0\0\0\0\0", 8), 0);
}

static bool is_refused(const char *bytes, size_t size)
{
    struct frame *frame = frame_parse(bytes, size, &err);
    bool refused = frame == NULL && err.kind == ERROR_INCONSISTENT;
    free(frame);
    return refused;
}

Test(frame, every_cut_and_every_flipped_bit_is_refused)
{
    struct buf expected = {0};
    encode_random_stream(400, 20, &expected);
    buf_free(&expected);
    for (size_t i = 0; i < frame_count; i++) {
        struct frame *frame = frames[i];
        bool refused = true;
        for (size_t bit = 0; bit < frame->size * 8; bit++) {
            unsigned char *byte = (unsigned char *)&frame->bytes[bit / 8];
            *byte ^= (unsigned char)(1U << bit % 8);
            refused &= is_refused(frame->bytes, frame->size);
            *byte ^= (unsigned char)(1U << bit % 8);
            refused &= is_refused(frame->bytes, bit / 8);
        }
        cr_assert(refused, "frame %zu", i);
    }
}

Test(frame, a_span_cannot_commit_at_no_lsn)
{
    for (lsn_t lsn = LSN_NONE; lsn <= 1; lsn++) {
        struct frame_header header = {FRAME_LAST, .through_lsn = lsn, .transaction_count = 1};
        struct frame *frame = frame_new(&header, NULL, 0);
        cr_assert_eq(is_refused(frame->bytes, frame->size), lsn == LSN_NONE);
        free(frame);
    }
}

/* Decodes the stream with frames[index] given another body under a good checksum. */
static bool decodes_with(size_t index, const char *body, size_t size)
{
    struct frame *original = frames[index];
    struct buf out = {0};
    frames[index] = frame_new(&original->header, body, size);
    bool whole = describe_frames(false, &out);
    bool streamed = describe_frames(true, &out);
    free(frames[index]);
    frames[index] = original;
    buf_free(&out);
    return whole || streamed;
}

/* A changed byte may still be a valid stream, so there the sanitizers are the judge. */
Test(frame, a_bad_body_under_a_good_checksum_is_safe)
{
    struct buf scratch = {0};
    encode_random_stream(300, 12, &scratch);
    int refusals = 0;
    for (size_t i = 0; i < frame_count; i++) {
        const struct frame *frame = frames[i];
        bool commits = frame->header.transaction_count > 0;
        for (size_t at = 0; at < frame->body_size; at++) {
            if (commits && decodes_with(i, frame->body, at)) {
                cr_assert_fail("frame %zu was accepted when cut at %zu", i, at);
            }
            scratch.size = 0;
            buf_add(&scratch, frame->body, frame->body_size);
            scratch.data[at] = (char)scene_random(256);
            refusals += !decodes_with(i, scratch.data, scratch.size);
        }
    }
    cr_assert_gt(refusals, 0);
    buf_free(&scratch);
}
