/* The part of a group's status that concerns its source: the load, captures and their slots. */
#ifndef OPS_STATUS_SOURCE_H
#define OPS_STATUS_SOURCE_H

#include "coordinator/store/group_state.h"
#include "ops/status/group_status.h"

/* Asks the source about its slots, briefly. A source that does not answer is a finding. */
bool status_source_read(struct control *control, const struct group_state *group,
                        struct arena *arena, struct source_status *status, struct error *err);

#endif
