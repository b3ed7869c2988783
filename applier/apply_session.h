/* One session with a queue: from claiming it until a stop is requested, the work is done, or the
 * ground shifts, as when a failover begins, another applier takes over, or the mode changes. */
#ifndef APPLIER_APPLY_SESSION_H
#define APPLIER_APPLY_SESSION_H

#include "applier/options.h"

/* `group` is refreshed as it goes. Adds to `report`. ERROR_FENCED ends the session but not the
 * applier, which may take another. */
bool apply_session_run(struct control *control, struct group_state **group,
                       const struct applier_options *options, struct applier_report *report,
                       struct error *err);

#endif
