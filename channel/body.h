/* The body of a request on a channel: a JSON object on one line, then any number of frames, the
 * whole perhaps compressed with zstd. docs/internals/formats.md gives the bytes. No I/O, and any
 * bytes are safe to pass. */
#ifndef CHANNEL_BODY_H
#define CHANNEL_BODY_H

#include "base/buf.h"
#include "base/mem.h"
#include "message/frame.h"

#include <jansson.h>

/* As it travels, and also once it is unpacked. */
#define BODY_MAX_SIZE (16 * MEBIBYTE)

struct body {
    json_t *head;
    struct frame **frames; /* Of one epoch, with dense sequence numbers. */
    size_t frame_count;
};

/* Appends a compressed body to `out`. */
void body_pack(const json_t *head, struct frame *const *frames, size_t count, struct buf *out);

enum body_unpacking {
    BODY_UNPACKED,
    BODY_TOO_LARGE, /* Found without unpacking much more than `limit`. */
    BODY_DAMAGED,
};

/* Appends what a run of zstd frames holds to `out`, which starts empty. */
enum body_unpacking body_unpack(const char *data, size_t size, size_t limit, struct buf *out);

/* Reads unpacked bytes. Any fault is ERROR_INPUT. Free the body in either case. */
bool body_parse(const char *data, size_t size, struct body *body, struct error *err);
void body_free(struct body *body);

#endif
