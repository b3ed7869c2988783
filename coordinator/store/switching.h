/* How far a group's switchover has come. Every write is durable; its caller holds ROLE_FAILOVER. */
#ifndef COORDINATOR_STORE_SWITCHING_H
#define COORDINATOR_STORE_SWITCHING_H

#include "base/arena.h"
#include "coordinator/store/control.h"

enum switching_stage {
    SWITCHING_NONE,
    SWITCHING_BEGUN,  /* Nobody has been told that the target takes writes, so it can be undone. */
    SWITCHING_PROVEN, /* The source has nothing above the point. There is no going back. */
    SWITCHING_DONE,
};

struct switching {
    enum switching_stage stage;
    const char *reverse; /* The group for the way back; NULL if there is none. */
};

bool switching_read(struct control *control, const char *group, struct arena *arena,
                    struct switching *state, struct error *err);

/* At SWITCHING_DONE the group also gives up its source, and all that it knew of it. */
bool switching_write(struct control *control, const char *group, const struct switching *state,
                     struct error *err);

/* For a plain failover, after which the target may be written to: forgets a switchover that could
 * still be undone, or that a reopen has outdated. */
bool switching_abandon(struct control *control, const char *group, struct error *err);

#endif
