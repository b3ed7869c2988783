/* How far a group's switchover has come. Every write is durable; its caller holds ROLE_FAILOVER. */
#ifndef COORDINATOR_STORE_SWITCHOVER_STATE_H
#define COORDINATOR_STORE_SWITCHOVER_STATE_H

#include "base/arena.h"
#include "coordinator/store/control.h"

enum switchover_state_stage {
    SWITCHOVER_STATE_NONE,
    SWITCHOVER_STATE_BEGUN,  /* Nobody has been told that the target takes writes, so it can be
                                undone. */
    SWITCHOVER_STATE_PROVEN, /* The source has nothing above the point. There is no going back. */
    SWITCHOVER_STATE_DONE,
};

struct switchover_state {
    enum switchover_state_stage stage;
    const char *reverse; /* The group for the way back; NULL if there is none. */
};

bool switchover_state_read(struct control *control, const char *group, struct arena *arena,
                           struct switchover_state *state, struct error *err);

/* At SWITCHOVER_STATE_DONE the group also gives up its source, and all that it knew of it. */
bool switchover_state_write(struct control *control, const char *group,
                            const struct switchover_state *state, struct error *err);

/* For a plain failover, after which the target may be written to: forgets a switchover that could
 * still be undone, or that a reopen has outdated. */
bool switchover_state_abandon(struct control *control, const char *group, struct error *err);

/* Inside a write. Records which queue of which group a queue of a reverse group mirrors. */
bool switchover_state_note_former(struct control *control, const char *queue,
                                  const char *former_queue, const char *former_group,
                                  struct error *err);

/* The queue of `former_group` that this one mirrors, for the caller to free; or NULL. */
bool switchover_state_former_queue(struct control *control, const char *queue,
                                   const char *former_group, char **former_queue,
                                   struct error *err);

#endif
