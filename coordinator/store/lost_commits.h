/* Notices a control store that has lost commits, as at the promotion of an asynchronous standby.
 * A group's generation never falls, so whoever has seen a higher one knows of the loss. */
#ifndef COORDINATOR_STORE_LOST_COMMITS_H
#define COORDINATOR_STORE_LOST_COMMITS_H

#include "coordinator/store/group_state.h"

/* Text that is the same wherever two generations of the group can be compared: in this store and
 * its standbys and backups. The caller frees it. NULL for a kind of store that has no standbys. */
bool lost_commits_lineage(struct control *control, const struct group_state *group, char **lineage,
                          struct error *err);

/* If the group's generation is below `seen`, durably marks the group diverged, since what is lost
 * may be such a mark or a change of its tables, and raises the generation past `seen`. */
bool lost_commits_report(struct control *control, const char *group, int64_t seen,
                         struct error *err);

#endif
