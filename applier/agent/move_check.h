/* Confirms at the target what mcgsync said of a queue that has given up tables. mcgsync is only a
 * cache, and says too much of a target that has been restored from a backup. */
#ifndef APPLIER_AGENT_MOVE_CHECK_H
#define APPLIER_AGENT_MOVE_CHECK_H

#include "applier/common/job.h"

/* Before the batch's transaction. ERROR_UNAVAILABLE if it passes a move too soon. The moves below
 * *checked_lsn are taken as confirmed, and it rises; start it at LSN_NONE for each connection. */
bool move_check(const struct agent_context *context, struct target *target,
                const struct batch *batch, lsn_t *checked_lsn, struct error *err);

#endif
