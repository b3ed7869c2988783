/* Applies a transaction a change at a time, so that each conflict or error is pinned on its change,
 * recorded, and dealt with as the conflict setting says. */
#ifndef APPLIER_AGENT_CONFLICT_H
#define APPLIER_AGENT_CONFLICT_H

#include "applier/agent/changes.h"
#include "applier/agent/exception_buffer.h"
#include "targets/target.h"

/* One open target transaction. */
struct careful_pass {
    struct target *target;
    struct change_reader *reader;
    struct exception_buffer *exceptions;
    const struct agent_queue *queues;
    /* For each queue. It is told why, if the target now differs from the source. */
    struct round_step *steps;
};

/* Applies the item or, if it is to be skipped, records its changes. After a failure that is the
 * item's fault, its exception is the only one left in the buffer. */
bool conflict_apply(const struct careful_pass *pass, const struct batch_item *item,
                    struct error *err);

/* Whether an error is the fault of the work, rather than of the moment or of a lost epoch. */
bool conflict_is_final(const struct error *err);

#endif
