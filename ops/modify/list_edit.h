/* KEY+=A,B and KEY-=A,B, for the settings that are lists. No I/O. */
#ifndef OPS_MODIFY_LIST_EDIT_H
#define OPS_MODIFY_LIST_EDIT_H

#include "coordinator/rules/settings.h"
#include "coordinator/rules/table_list.h"

/* `word` as it is, unless it adds to a list or takes from it. It then becomes KEY=VALUE, with the
 * whole list that results from `settings`, and `settings` takes that value. NULL on failure. Both
 * point into `arena`. */
const char *list_edit_apply(const char *word, struct settings *settings, struct arena *arena,
                            struct error *err);

#endif
