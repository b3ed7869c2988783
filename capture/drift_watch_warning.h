/* What the watcher warns of without marking the group, such as tables that no queue claims. Each
 * is logged once. */
#ifndef CAPTURE_DRIFT_WATCH_WARNING_H
#define CAPTURE_DRIFT_WATCH_WARNING_H

#include "base/buf.h"
#include "base/map.h"
#include "capture/site_client.h"

/* Start from {0}. */
struct drift_watch_warning {
    struct definitions tables; /* The source's, as of `stamp`. */
    int64_t stamp;
    struct map logged;
    struct buf text;
};

void drift_watch_warning_free(struct drift_watch_warning *warning);

/* Writes `text` anew. It is empty if there is nothing to say. */
bool drift_watch_warning_update(struct drift_watch_warning *warning, struct source *source,
                                const struct group_state *group, const struct source_state *state,
                                const struct source_audit *audit, struct error *err);

#endif
