/* The signature of a webhook's request. */
#ifndef TARGETS_WEBHOOK_SIGNATURE_H
#define TARGETS_WEBHOOK_SIGNATURE_H

#include "base/buf.h"

#include <stdint.h>

/* Adds, in hex, the HMAC-SHA256 of `prefix` followed by the first `size` bytes of the file. */
bool signature_add(struct buf *out, const char *secret, const char *prefix, int fd, int64_t size,
                   struct error *err);

#endif
