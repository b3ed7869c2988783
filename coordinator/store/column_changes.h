/* What is stored when ignore_columns changes. Each runs inside a write on the group. */
#ifndef COORDINATOR_STORE_COLUMN_CHANGES_H
#define COORDINATOR_STORE_COLUMN_CHANGES_H

#include "coordinator/store/group_state.h"

/* After an operator's change. The target lacks the values of a column that has left the list, so
 * its table is marked diverged. A load that is running goes by the old list: that is ERROR_HELD. */
bool column_changes_settle(struct control *control, const struct group_state *before,
                           const struct group_state *after, struct error *err);

/* What a schema change has made of the setting. Both are NULL if it has left that as it was. */
struct column_change {
    const char *earlier;
    const char *current;
};

/* Along with `routed_lsn`. ERROR_HELD if an operator has changed the setting meanwhile. */
bool column_changes_follow(struct control *control, const struct group_state *group, lsn_t lsn,
                           const struct column_change *change, struct error *err);

#endif
