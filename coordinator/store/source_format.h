/* Which notation a group's LSNs have in text for people. */
#ifndef COORDINATOR_STORE_SOURCE_FORMAT_H
#define COORDINATOR_STORE_SOURCE_FORMAT_H

#include "coordinator/rules/group_state.h"
#include "db/url.h"

/* Calls lsn_format_use for a group that has just been read. `source` is zeroed if this host cannot
 * resolve it. It matters only until the group is set up, and its source's identity is stored. */
void source_format_use(const struct group_state *group, const struct url *source);

#endif
