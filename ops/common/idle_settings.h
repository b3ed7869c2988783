/* Finds tuning settings that have no effect as a group stands. They lose nothing, and count again
 * when the setting or the URL that they depend on changes, so they are kept. */
#ifndef OPS_COMMON_IDLE_SETTINGS_H
#define OPS_COMMON_IDLE_SETTINGS_H

#include "coordinator/store/group_state.h"
#include "db/checklist.h"

/* Adds a warning for each. */
void idle_settings_check(const struct control *control, const struct group_state *group,
                         struct checklist *list);

#endif
