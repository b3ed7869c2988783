/* The load of a group whose source only streams. Its snapshot goes through the queues as one
 * transaction, so there is nothing to copy: the load ends when every queue has applied that. */
#ifndef OPS_LOAD_STREAMED_H
#define OPS_LOAD_STREAMED_H

#include "coordinator/store/group_state.h"
#include "ops/load/load.h"

/* Heeds the options. Call it before taking the loader's lock, which a load that waits for a
 * snapshot in vain may hold. */
bool streamed_load_begin(struct control *control, const struct group_state *group,
                         const struct load_options *options, struct error *err);

/* Under that lock. It runs the capture and the appliers that the group lacks. */
bool streamed_load_await(struct control *control, const char *group, struct load_report *report,
                         struct error *err);

#endif
