/* What every back end refuses, in the same words. Each is true if there is nothing to refuse. */
#ifndef QUEUE_REFUSAL_H
#define QUEUE_REFUSAL_H

#include "base/error.h"

#include <stdint.h>

bool queue_require_open(bool closed, struct error *err);

/* For a purge. */
bool queue_require_closed(bool closed, struct error *err);

bool queue_require_writer(bool has_claim, struct error *err);
bool queue_require_reader(bool has_claim, struct error *err);
bool queue_require_sequence(const char *store, int64_t next, int64_t given, struct error *err);

#endif
