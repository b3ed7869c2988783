/* What the watcher warns of without diverging the group: tables that are not replicated, and
 * columns and partitions that the target lacks. Each is logged once. */
#ifndef CAPTURE_WATCH_WARNING_H
#define CAPTURE_WATCH_WARNING_H

#include "base/buf.h"
#include "base/map.h"
#include "capture/watch_columns.h"

/* Start from {0}. */
struct watch_warning {
    struct definitions tables; /* The source's, as of `stamp`. */
    int64_t stamp;
    struct new_partition *partitions; /* Those not yet seen at the target. */
    struct watch_columns columns;
    struct map logged;
    struct buf text;
};

void watch_warning_free(struct watch_warning *warning);

void watch_warning_add_partitions(struct watch_warning *warning,
                                  const struct source_finding *finding);

/* Writes `text` anew. It is empty if there is nothing to say. */
bool watch_warning_update(struct watch_warning *warning, struct standby standby,
                          struct source *source, const struct group_view *view,
                          const struct sourcing *state, const struct source_audit *audit,
                          struct error *err);

#endif
