/* Judges a new value of ignore_columns before it is stored. */
#ifndef OPS_COMMON_IGNORED_COLUMNS_H
#define OPS_COMMON_IGNORED_COLUMNS_H

#include "coordinator/store/group_state.h"

/* As column_check_source, with the source at `source` as stored, or with NULL at the target. A
 * source that cannot be reached passes only if the group is still to be set up there, which checks
 * again. It stores the order of the columns: see coordinator/store/column_orders.h. */
bool ignored_columns_check(struct control *control, const struct group_state *group,
                           const char *source, const char *text, struct error *err);

#endif
