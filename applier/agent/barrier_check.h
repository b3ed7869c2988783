/* Confirms at the target what mcgsync said of the other queues at a barrier. mcgsync is only a
 * cache, and runs ahead of a target that was restored from a backup. */
#ifndef APPLIER_AGENT_BARRIER_CHECK_H
#define APPLIER_AGENT_BARRIER_CHECK_H

#include "applier/common/job.h"

/* Before the batch's transaction. ERROR_UNAVAILABLE if it is a barrier whose turn has not come. */
bool barrier_check(const struct agent_context *context, struct target *target,
                   const struct batch *batch, struct error *err);

#endif
