/* Makes the list of ignored columns follow a schema change. No I/O. */
#ifndef CAPTURE_COLUMN_RENAMES_H
#define CAPTURE_COLUMN_RENAMES_H

#include "message/column_list.h"

/* Changes `list` in place, with new memory from `arena`. An entry whose column is gone stays, as
 * one that may be absent. If it cannot be told where a column's values are now, it is ERROR_INPUT.
 */
bool column_renames_follow(struct column_list *list, const struct schema_change *change,
                           struct arena *arena, struct error *err);

#endif
