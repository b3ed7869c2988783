/* Finds the columns that the source has and the target lacks. Adding one logs no change, so until
 * a row is written nothing else would notice; and with a default, the tables differ already. */
#ifndef CAPTURE_WATCH_COLUMNS_H
#define CAPTURE_WATCH_COLUMNS_H

#include "base/buf.h"
#include "capture/standby.h"
#include "message/definition.h"

/* Start from {0}. */
struct watch_columns {
    const char **warnings; /* One for each such column, in `arena`. */
    size_t count;
    struct arena arena;
    struct buf compared; /* The target, and the source's columns, at the last comparison. */
    int64_t retry_us;
};

void watch_columns_free(struct watch_columns *columns);

/* Asks the target only if a loaded table's columns have changed, or one is known to be missing. A
 * target that cannot be asked is the appliers' to report, and leaves the warnings as they were. */
void watch_columns_update(struct watch_columns *columns, struct standby standby,
                          const struct group_view *view, const struct sourcing *state,
                          const struct definitions *tables);

#endif
