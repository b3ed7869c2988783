/* Where groups stand, as data and in words. It needs nothing to be running, reads a bounded number
 * of frames, and waits only briefly for a lock. A store that cannot be read is a finding. */
#ifndef OPS_STATUS_STATUS_H
#define OPS_STATUS_STATUS_H

#include "coordinator/store/control.h"
#include "ops/status/group_status.h"

#include <jansson.h>

struct status {
    struct group_status *groups;
    size_t group_count;
    struct arena arena;
};

/* Of the group `name`; of the group of the queue `name`, listing that queue alone; or with NULL of
 * every group. Always free the status afterwards. */
bool status_read(struct control *control, const char *name, struct status *status,
                 struct error *err);
void status_free(struct status *status);

/* ERROR_INCONSISTENT if a group is not recoverable, unless its failover is only blocked; else
 * ERROR_FAILED for that, for a capture that has stopped, or for a queue that is stalled or not
 * known to be within `max_lag_ms`, unless that is negative. */
bool status_check(const struct status *status, int max_lag_ms, struct error *err);

/* A new reference. */
json_t *status_to_json(const struct status *status);

#endif
