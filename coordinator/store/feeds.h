/* When each queue's source or feed last gave a sign of life. The queues cannot tell, since an idle
 * source's heartbeats repeat one LSN and add no frame. */
#ifndef COORDINATOR_STORE_FEEDS_H
#define COORDINATOR_STORE_FEEDS_H

#include "coordinator/store/group_state.h"

/* Both are 0 if nothing has been heard. */
struct feed_sign {
    int64_t heard_us;       /* By the control store's clock. */
    int64_t source_time_us; /* Of the commit or heartbeat that came then. */
};

/* For the queue `name`, or for every queue of the group `name`. A source time of 0 is the present.
 * Not flushed. */
bool feeds_report(struct control *control, const char *group, const char *name,
                  int64_t source_time_us, struct error *err);

/* `signs` matches the group's queues, and starts as zeroes. */
bool feeds_read(struct control *control, const struct group_state *group, struct feed_sign *signs,
                struct error *err);

#endif
