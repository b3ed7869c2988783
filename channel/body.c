#include "channel/body.h"

#include "message/decode.h"
#include "message/wire.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum {
    LEVEL = 1,
    WINDOW_LOG_MAX = 24, /* No body needs a window larger than itself. */
    UNPACK_STEP = 256 * 1024,
};

void body_pack(const json_t *head, struct frame *const *frames, size_t count, struct buf *out)
{
    struct buf plain = {0};
    size_t head_size = json_dumpb(head, NULL, 0, JSON_COMPACT);
    plain.size = json_dumpb(head, buf_reserve(&plain, head_size), head_size, JSON_COMPACT);
    buf_add_char(&plain, '\n');
    for (size_t i = 0; i < count; i++) {
        char length[VARINT_MAX_SIZE];
        buf_add(&plain, length, (size_t)(wire_put_varint(length, frames[i]->size) - length));
        buf_add(&plain, frames[i]->bytes, frames[i]->size);
    }
    size_t room = ZSTD_compressBound(plain.size);
    size_t size = ZSTD_compress(buf_reserve(out, room), room, plain.data, plain.size, LEVEL);
    /* With this much room only memory can run out, and an empty body is refused. */
    out->size += ZSTD_isError(size) ? 0 : size;
    buf_free(&plain);
}

enum body_unpacking body_unpack(const char *data, size_t size, size_t limit, struct buf *out)
{
    ZSTD_DCtx *stream = ZSTD_createDCtx();
    if (stream == NULL) {
        return BODY_DAMAGED;
    }
    (void)ZSTD_DCtx_setParameter(stream, ZSTD_d_windowLogMax, WINDOW_LOG_MAX);
    ZSTD_inBuffer in = {data, size, 0};
    size_t wanted = 0; /* 0 at the end of a zstd frame. */
    bool filled = false;
    do {
        ZSTD_outBuffer step = {buf_reserve(out, UNPACK_STEP), UNPACK_STEP, 0};
        wanted = ZSTD_decompressStream(stream, &step, &in);
        out->size += step.pos;
        filled = step.pos == step.size;
    } while (!ZSTD_isError(wanted) && out->size <= limit &&
             (in.pos < in.size || (filled && wanted != 0)));
    ZSTD_freeDCtx(stream);
    if (out->size > limit) {
        return BODY_TOO_LARGE;
    }
    return wanted == 0 ? BODY_UNPACKED : BODY_DAMAGED;
}

static bool check_frame(const struct frame *frame, const struct frame *before, struct error *err)
{
    const struct frame_header *header = &frame->header;
    if (header->sequence < 1 || header->sequence == INT64_MAX || header->epoch < 1) {
        return error_set(err, ERROR_INPUT, "its sequence number or epoch is not valid");
    }
    if (before != NULL &&
        (header->sequence != before->header.sequence + 1 || header->epoch != before->header.epoch ||
         header->through_lsn < before->header.through_lsn)) {
        return error_set(err, ERROR_INPUT, "it does not follow the one before");
    }
    return frame_each_commit(frame, NULL, NULL, err);
}

static bool parse_frames(struct wire *in, struct body *body, struct error *err)
{
    size_t capacity = 0;
    for (const struct frame *before = NULL; in->left > 0;) {
        uint64_t size = wire_varint(in);
        const char *bytes = wire_take(in, size);
        if (in->failed) {
            return error_set(err, ERROR_INPUT, "it is cut short");
        }
        struct frame *frame = frame_parse(bytes, (size_t)size, err);
        if (frame == NULL || !check_frame(frame, before, err)) {
            free(frame);
            return false;
        }
        body->frames =
            mem_grow(body->frames, &capacity, body->frame_count + 1, sizeof(struct frame *));
        body->frames[body->frame_count++] = frame;
        before = frame;
    }
    return true;
}

bool body_parse(const char *data, size_t size, struct body *body, struct error *err)
{
    *body = (struct body){0};
    const char *newline = size > 0 ? memchr(data, '\n', size) : NULL;
    size_t head_size = newline != NULL ? (size_t)(newline - data) : 0;
    body->head = head_size > 0 ? json_loadb(data, head_size, 0, NULL) : NULL;
    if (!json_is_object(body->head)) {
        return error_set(err, ERROR_INPUT, "the body does not start with a line of a JSON object");
    }
    struct wire in = {data + head_size + 1, size - head_size - 1, false};
    if (!parse_frames(&in, body, err)) {
        err->kind = ERROR_INPUT;
        return error_wrap(err, "frame %zu of the body", body->frame_count + 1);
    }
    return true;
}

void body_free(struct body *body)
{
    for (size_t i = 0; i < body->frame_count; i++) {
        free(body->frames[i]);
    }
    free(body->frames);
    json_decref(body->head);
    *body = (struct body){0};
}
