#include "message/decode.h"

#include "base/mem.h"
#include "message/record.h"

#include <stdlib.h>

struct span_decoder {
    struct table_set *tables;
    struct catalog catalog;
    bool open;
    int64_t change_total;
    struct buf bytes;
    size_t decoded_size; /* The start of `bytes`, which the last changes handed out borrow from. */
    struct arena arena;
    struct change *changes;
    size_t change_capacity;
};

struct span_decoder *span_decoder_new(struct table_set *tables)
{
    struct span_decoder *decoder = mem_zeroed(1, sizeof *decoder);
    decoder->tables = tables;
    return decoder;
}

void span_decoder_free(struct span_decoder *decoder)
{
    if (!decoder) {
        return;
    }
    catalog_free(&decoder->catalog);
    buf_free(&decoder->bytes);
    arena_free(&decoder->arena);
    free(decoder->changes);
    free(decoder);
}

static void start_span(struct span_decoder *decoder)
{
    decoder->catalog.count = 0;
    decoder->bytes.size = 0;
    decoder->decoded_size = 0;
    decoder->change_total = 0;
    decoder->open = true;
}

/* Decodes the records that have arrived whole. */
static bool decode_records(struct span_decoder *decoder, size_t *count)
{
    struct wire in = {decoder->bytes.data, decoder->bytes.size, false};
    while (in.left > 0) {
        struct wire payload;
        uint8_t type = record_next(&in, &payload);
        if (in.failed) {
            break;
        }
        if (type == RECORD_CHANGE) {
            decoder->changes = mem_grow(decoder->changes, &decoder->change_capacity, *count + 1,
                                        sizeof *decoder->changes);
            struct change *change = &decoder->changes[(*count)++];
            if (!record_read_change(payload, &decoder->catalog, &decoder->arena, change)) {
                return false;
            }
        } else if (type != RECORD_TABLE ||
                   !record_read_table(payload, decoder->tables, &decoder->catalog)) {
            return false;
        }
        decoder->decoded_size = decoder->bytes.size - in.left;
    }
    return true;
}

bool span_decoder_next(struct span_decoder *decoder, const struct frame *frame,
                       const struct change **changes, size_t *count, struct error *err)
{
    enum frame_kind kind = frame->header.kind;
    *changes = NULL;
    *count = 0;
    if (kind == FRAME_FIRST) {
        start_span(decoder);
    } else if (!decoder->open || (kind != FRAME_MIDDLE && kind != FRAME_LAST)) {
        return record_damaged(frame, "it does not continue a multi-frame transaction", err);
    }
    if (decoder->decoded_size > 0) {
        buf_consume(&decoder->bytes, decoder->decoded_size);
        decoder->decoded_size = 0;
    }
    arena_reset(&decoder->arena);
    buf_add(&decoder->bytes, frame->body, frame->body_size);

    size_t decoded = 0;
    bool ok = decode_records(decoder, &decoded);
    decoder->change_total += (int64_t)decoded;
    if (ok && kind == FRAME_LAST) {
        ok = decoder->decoded_size == decoder->bytes.size &&
             decoder->change_total == frame->header.change_count;
    }
    decoder->open = ok && kind != FRAME_LAST;
    if (!ok) {
        return record_damaged(frame, "its part of a multi-frame transaction is malformed", err);
    }
    *changes = decoder->changes;
    *count = decoded;
    return true;
}
