/* What an operator can do to a group after a failover. Each is durable and safe to repeat. */
#ifndef OPS_REOPEN_REOPEN_H
#define OPS_REOPEN_REOPEN_H

#include "coordinator/store/group_state.h"

/* Deletes the stranded messages of the queue `name`, or of every queue of the group `name`. Refused
 * unless a failover has brought each of them to its point. */
bool reopen_purge(struct control *control, const char *name, struct error *err);

/* Lets a group that has failed over replicate again, from its point; it is then diverged. Also
 * abandons a failover that never stored a point, which diverges nothing. */
bool reopen_group(struct control *control, const char *group, struct error *err);

/* The same, for a caller that holds ROLE_FAILOVER and has loaded `group` under it. */
bool reopen_locked(struct control *control, const struct group_state *group, int timeout_ms,
                   struct error *err);

/* Clears every record that the group has diverged, in the control store and in the target. */
bool reopen_trust(struct control *control, const char *group, struct error *err);

#endif
