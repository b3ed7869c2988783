#include "queue/refusal.h"

#include <inttypes.h>

bool queue_require_open(bool closed, struct error *err)
{
    return !closed || error_set(err, ERROR_FAILED, "the queue was closed by a failover") ||
           error_hint(err, "to replicate again, run: lockstep modify GROUP reopen");
}

bool queue_require_closed(bool closed, struct error *err)
{
    return closed ||
           error_set(err, ERROR_FAILED, "the queue is open, so nothing in it is stranded") ||
           error_hint(err, "a queue can be purged only after a failover");
}

bool queue_require_writer(bool has_claim, struct error *err)
{
    return has_claim || error_set(err, ERROR_FENCED, "another producer has taken over the queue") ||
           error_hint(err, "run one producer for each queue");
}

bool queue_require_reader(bool has_claim, struct error *err)
{
    return has_claim ||
           error_set(err, ERROR_FENCED, "another applier or a failover has taken over the queue");
}

bool queue_require_sequence(const char *store, int64_t next, int64_t given, struct error *err)
{
    return given == next ||
           error_set(err, ERROR_INCONSISTENT,
                     "queue store %s expects frame %" PRId64 ", not frame %" PRId64, store, next,
                     given);
}
