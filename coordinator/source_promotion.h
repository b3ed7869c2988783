/* Moves a group on to the timeline of a promoted standby of its source. */
#ifndef COORDINATOR_SOURCE_PROMOTION_H
#define COORDINATOR_SOURCE_PROMOTION_H

#include "base/lsn.h"
#include "coordinator/store/control.h"

struct source_promotion {
    const char *group;
    /* The group or queue whose capture asks, with its stream ended; NULL for the group's loader. */
    const char *capture;
    const char *identity; /* Of the promoted source. */
    lsn_t fork_lsn;
};

/* Durably records the new identity, if rules/fork.h allows it. While another process could still
 * bring in something of the old timeline, it is ERROR_UNAVAILABLE. Needs the group's ROLE_SETUP. */
bool source_promotion_accept(struct control *control, const struct source_promotion *promotion,
                             struct error *err);

#endif
