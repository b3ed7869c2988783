#include "tests/fuzz/echo.h"

#include "base/mem.h"
#include "message/decode.h"
#include "message/encode.h"
#include "tests/fuzz/digest.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

enum {
    LEAST_BODY_SIZE = 16,
    BODY_SIZES = 199,
};

struct echo {
    struct table_set *tables;
    struct encoder *encoder;
    bool has_changes;
    struct digest written;

    struct digest read;
    struct frame **frames; /* Of the set being gathered. */
    size_t frame_count;
    size_t frame_capacity;
    struct span_decoder *span;
    struct digest streamed; /* What `read` must be once the open span is added to it. */
};

static void read_parcel(struct echo *echo)
{
    struct error err = {0};
    struct arena arena = {0};
    struct transaction_set *set =
        transaction_set_new(echo->frames, echo->frame_count, echo->tables, &err);
    REQUIRE_OK(set != NULL, &err);
    echo->frame_count = 0;
    for (size_t i = 0; i < set->transaction_count; i++) {
        const struct transaction *transaction = &set->transactions[i];
        struct change *changes = arena_alloc(&arena, transaction->change_count, sizeof *changes);
        REQUIRE_OK(transaction_set_decode(set, transaction, &arena, changes, &err), &err);
        for (size_t j = 0; j < transaction->change_count; j++) {
            digest_change(&echo->read, &changes[j]);
        }
        digest_commit(&echo->read, transaction->lsn, transaction->time_us);
    }
    transaction_set_free(set);
    arena_free(&arena);
}

static void stream_part(struct echo *echo, const struct frame *frame)
{
    struct error err = {0};
    const struct change *changes = NULL;
    size_t count = 0;
    if (frame->header.kind == FRAME_FIRST) {
        echo->streamed = echo->read;
    }
    REQUIRE_OK(span_decoder_next(echo->span, frame, &changes, &count, &err), &err);
    for (size_t i = 0; i < count; i++) {
        digest_change(&echo->streamed, &changes[i]);
    }
    if (frame->header.kind == FRAME_LAST) {
        digest_commit(&echo->streamed, frame->header.through_lsn, frame->header.through_time_us);
    }
}

static void take_frame(void *context, struct frame *sealed)
{
    struct echo *echo = context;
    struct error err = {0};
    struct frame *frame = frame_parse(sealed->bytes, sealed->size, &err);
    REQUIRE_OK(frame != NULL, &err);
    free(sealed);
    echo->frames = mem_grow(echo->frames, &echo->frame_capacity, echo->frame_count + 1,
                            sizeof(struct frame *));
    echo->frames[echo->frame_count++] = frame;

    enum frame_kind kind = frame->header.kind;
    if (kind == FRAME_ABORT) {
        while (echo->frame_count > 0) {
            free(echo->frames[--echo->frame_count]);
        }
    } else if (kind == FRAME_WHOLE) {
        read_parcel(echo);
    } else {
        stream_part(echo, frame);
        if (kind == FRAME_LAST) {
            read_parcel(echo);
            REQUIRE(echo->streamed.committed == echo->read.committed);
        }
    }
}

struct echo *echo_new(struct table_set *tables, size_t input_size)
{
    struct echo *echo = mem_zeroed(1, sizeof *echo);
    echo->tables = tables;
    echo->span = span_decoder_new(tables);
    echo->encoder = encoder_new(&(struct encoder_options){
        .epoch = 1,
        .next_sequence = 1,
        .frame_limit = FRAME_HEADER_SIZE + LEAST_BODY_SIZE + input_size % BODY_SIZES,
        .emit = take_frame,
        .context = echo,
    });
    return echo;
}

static bool take_change(void *context, const struct change *change, struct error *err)
{
    (void)err;
    struct echo *echo = context;
    digest_change(&echo->written, change);
    encoder_change(echo->encoder, change);
    echo->has_changes = true;
    return true;
}

/* Like a producer, it drops a transaction whose LSN does not rise. */
static bool take_commit(void *context, lsn_t lsn, int64_t time_us, struct error *err)
{
    (void)err;
    struct echo *echo = context;
    REQUIRE(lsn > LSN_NONE);
    if (lsn <= encoder_lsn(echo->encoder)) {
        encoder_abort(echo->encoder);
        echo->written.open = echo->written.committed;
    } else {
        encoder_commit(echo->encoder, lsn, time_us);
        if (echo->has_changes) {
            digest_commit(&echo->written, lsn, time_us);
        }
    }
    echo->has_changes = false;
    return true;
}

struct change_sink echo_sink(struct echo *echo)
{
    return (struct change_sink){echo, take_change, take_commit};
}

void echo_finish(struct echo *echo)
{
    encoder_abort(echo->encoder);
    encoder_cut(echo->encoder);
    REQUIRE(echo->frame_count == 0 && echo->read.committed == echo->written.committed);
    encoder_free(echo->encoder);
    span_decoder_free(echo->span);
    free(echo->frames);
    free(echo);
}
