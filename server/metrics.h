/* Prometheus's text format. No I/O. */
#ifndef SERVER_METRICS_H
#define SERVER_METRICS_H

#include "base/buf.h"

#include <jansson.h>

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Of the groups of an overview. The caller frees it. */
char *metrics_of_groups(const json_t *groups);

/* Adds those about the server's own reading. */
void metrics_add_own(struct buf *out, bool is_up, double age_seconds);

#endif
