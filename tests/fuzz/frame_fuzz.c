/* Stored frames, one after another, through every reader; or the Kafka records that carry them.
 * What decodes must survive being written and read again. */
#include "base/mem.h"
#include "message/decode.h"
#include "queue/kafka/record.h"
#include "tests/fuzz/digest.h"
#include "tests/fuzz/echo.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/kafka.h"
#include "tests/fuzz/sample.h"

#include <stdlib.h>

#define MAX_SPAN_FRAMES 64

static void count_commit(void *count, lsn_t lsn, int64_t time_us)
{
    (void)lsn;
    (void)time_us;
    ++*(int64_t *)count;
}

static void read_parcel(struct frame *const *frames, size_t count, struct table_set *tables,
                        struct change_sink sink)
{
    struct error err = {0};
    struct arena arena = {0};
    struct transaction_set *set = transaction_set_new(frames, count, tables, &err);
    bool ok = fuzz_accepted(set != NULL, &err);
    for (size_t i = 0; ok && i < set->transaction_count; i++) {
        const struct transaction *transaction = &set->transactions[i];
        /* Callers allocate by this count, so it must be bounded by the bytes. */
        REQUIRE(transaction->change_count <= transaction->size);
        struct change *changes = arena_alloc(&arena, transaction->change_count, sizeof *changes);
        if (fuzz_accepted(transaction_set_decode(set, transaction, &arena, changes, &err), &err)) {
            for (size_t j = 0; j < transaction->change_count; j++) {
                REQUIRE(sink.change(sink.context, &changes[j], &err));
            }
            REQUIRE(sink.commit(sink.context, transaction->lsn, transaction->time_us, &err));
        }
    }
    transaction_set_free(set);
    arena_free(&arena);
}

static void read_alone(const struct frame *frame, struct span_decoder *span)
{
    struct error err = {0};
    int64_t commits = 0;
    if (fuzz_accepted(frame_each_commit(frame, count_commit, &commits, &err), &err)) {
        REQUIRE(commits == frame->header.transaction_count);
    }
    const struct change *changes = NULL;
    size_t count = 0;
    if (fuzz_accepted(span_decoder_next(span, frame, &changes, &count, &err), &err)) {
        for (size_t i = 0; i < count; i++) {
            digest_change(&(struct digest){0}, &changes[i]);
        }
    }
}

static void read_frames(struct wire input)
{
    struct error err = {0};
    struct frame *unsealed = frame_parse(input.at, input.left, &err);
    (void)fuzz_accepted(unsealed != NULL, &err);
    free(unsealed);

    struct table_set *tables = table_set_new();
    struct span_decoder *span = span_decoder_new(tables);
    struct echo *echo = echo_new(tables, input.left);
    struct frame *frames[MAX_SPAN_FRAMES];
    size_t count = 0;
    struct buf stored = {0};
    while (fuzz_next_frame(&input, &stored)) {
        struct frame *frame = frame_parse(stored.data, stored.size, &err);
        if (!fuzz_accepted(frame != NULL, &err)) {
            continue;
        }
        read_alone(frame, span);
        frames[count++] = frame;
        bool goes_on = frame->header.kind == FRAME_FIRST || frame->header.kind == FRAME_MIDDLE;
        if (!goes_on || count == MAX_SPAN_FRAMES) {
            read_parcel(frames, count, tables, echo_sink(echo));
            count = 0;
        }
    }
    if (count > 0) {
        read_parcel(frames, count, tables, echo_sink(echo));
    }
    buf_free(&stored);
    echo_finish(echo);
    span_decoder_free(span);
    table_set_free(tables);
}

void fuzz_one(struct wire input)
{
    if (kafka_record_is_ours(input.at, input.left)) {
        kafka_read_records(input);
    } else {
        read_frames(input);
    }
}

void fuzz_make_seeds(void)
{
    kafka_make_seeds();
    for (size_t body_limit = 24; body_limit < 400; body_limit *= 2) {
        struct buf frames = {0};
        sample_add_frames(&frames, body_limit);
        fuzz_seed(frames.data, frames.size);
        fuzz_seed(frames.data, FRAME_HEADER_SIZE + 4); /* Cut inside the first table record. */
        buf_free(&frames);
    }
}
