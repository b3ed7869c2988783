/* Posting JSON to an http or https URL. The URL is a secret: no error quotes any part of it. */
#ifndef BASE_WEBHOOK_H
#define BASE_WEBHOOK_H

#include "base/error.h"

/* ERROR_INPUT if this build cannot post. */
bool webhook_check_available(struct error *err);

/* The URL with all but its scheme masked, as static text. NULL unless it is an http or https URL
 * with a host. */
const char *webhook_mask(const char *url);

/* Succeeds on a 2xx answer. Follows no redirect, and gives up after five seconds, or as soon as
 * `cancel_fd` is readable. */
bool webhook_post(const char *url, const char *json, int cancel_fd, struct error *err);

#endif
