/* Which column each entry of ignore_columns meant when the operator wrote it. Wherever renames have
 * not been followed since, the source's catalog is held against that. */
#ifndef COORDINATOR_STORE_COLUMN_VERSIONS_H
#define COORDINATOR_STORE_COLUMN_VERSIONS_H

#include "coordinator/store/control.h"
#include "message/facts.h"

/* Of column `name` of table `parent`: its source_column_version, or "" if the source lacks it. */
#define FACT_COLUMN_VERSION "column_version"

/* It may run inside a write. */
bool column_versions_put(struct control *control, const char *group, const struct fact *version,
                         struct error *err);

/* ERROR_INPUT if one of `now` is not the stored one. A column that is seen for the first time is
 * stored; but `after_gap` it is refused too. */
bool column_versions_check(struct control *control, const char *group,
                           const struct facts_change *now, bool after_gap, struct error *err);

#endif
