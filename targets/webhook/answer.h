/* What a webhook's receiver answered. None of it is trusted. */
#ifndef TARGETS_WEBHOOK_ANSWER_H
#define TARGETS_WEBHOOK_ANSWER_H

#include "base/buf.h"

#include <stdint.h>
#include <time.h>

/* The rest of a longer body is dropped. */
#define ANSWER_KEPT_SIZE ((size_t)32 * 1024)

/* The pause that the value of a Retry-After header asks for, in seconds, up to an hour. It is 0 if
 * the value is neither a number nor a date to come. */
int64_t answer_retry_seconds(const char *value, time_t now);

/* The start of a body as one printable line, for the caller to free. Servers quote the request in
 * their errors, so it masks whatever is part of the URL's path, query or user, or of `secrets`. An
 * entry of those may be NULL. */
char *answer_excerpt(const struct buf *body, const char *url, const char *const *secrets,
                     size_t secret_count);

#endif
