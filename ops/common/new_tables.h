/* Whether giving a queue more tables makes a load due. It does not if they only move. */
#ifndef OPS_COMMON_NEW_TABLES_H
#define OPS_COMMON_NEW_TABLES_H

#include "coordinator/store/group_state.h"

/* Before the changes are stored, and under a hold. Only the source can say what a glob matches; if
 * it cannot be asked, the load will. */
bool new_tables_find(struct control *control, const char *name, const struct route_change *changes,
                     size_t count, bool *may_add, struct error *err);

#endif
