/* Gathers a request's body, and says how long its client may take. No I/O. */
#ifndef SERVER_UPLOAD_H
#define SERVER_UPLOAD_H

#include "base/buf.h"

#include <stdint.h>

#define UPLOAD_GRACE_SECONDS 5
#define UPLOAD_MIN_BYTES_PER_SECOND 4096

/* Start from {0}, and free the body. */
struct upload {
    struct buf body;
    bool is_too_large; /* The body has been dropped. */
    /* Each byte earns time at the least rate, but no more than the grace can be saved up. */
    int64_t deadline_us;
};

void upload_begin(struct upload *upload, int64_t now_us);
void upload_add(struct upload *upload, const char *piece, size_t size, size_t limit,
                int64_t now_us);

#endif
