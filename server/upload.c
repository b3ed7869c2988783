#include "server/upload.h"

#include "base/clock.h"

#define GRACE_US (UPLOAD_GRACE_SECONDS * US_PER_SECOND)

void upload_begin(struct upload *upload, int64_t now_us)
{
    buf_free(&upload->body);
    *upload = (struct upload){.deadline_us = now_us + GRACE_US};
}

void upload_add(struct upload *upload, const char *piece, size_t size, size_t limit, int64_t now_us)
{
    if (upload->is_too_large) {
        return;
    }
    if (size > limit - upload->body.size) {
        /* A client that soon ends gets to hear why; one that goes on is hung up on. */
        upload->is_too_large = true;
        buf_free(&upload->body);
        clock_wake_by(&upload->deadline_us, now_us + US_PER_SECOND);
        return;
    }
    buf_add(&upload->body, piece, size);
    upload->deadline_us += (int64_t)size * US_PER_SECOND / UPLOAD_MIN_BYTES_PER_SECOND;
    clock_wake_by(&upload->deadline_us, now_us + GRACE_US);
}
