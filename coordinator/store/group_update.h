/* What an operator changes about a group or a queue that exists. Each write runs inside a write on
 * the group, which then raises its generation. `name` is a queue, or a group for all its queues. */
#ifndef COORDINATOR_STORE_GROUP_UPDATE_H
#define COORDINATOR_STORE_GROUP_UPDATE_H

#include "base/arena.h"
#include "coordinator/store/group_state.h"

struct assignment {
    const char *key;
    const char *value; /* Canonical. NULL returns a queue to its group's, a group to the default. */
    const char *secret; /* What `value` masks, if that was given. Never to be shown. */
};

/* Checks each KEY=VALUE for a queue, or else for a group. One key with two values is refused. The
 * result has `count` items and lives in `arena`. No I/O. */
const struct assignment *assignments_parse(const char *const *words, size_t count, bool for_queue,
                                           struct arena *arena, struct error *err);

/* On a group these set the defaults, and sync is also set on every queue. */
bool group_update_settings(struct control *control, const char *name,
                           const struct assignment *assignments, size_t count, struct error *err);

/* Resuming also clears a stop, and the error behind it. */
bool group_update_paused(struct control *control, const char *name, bool paused, struct error *err);

/* The same, but a pause stays. */
bool group_update_clear_stop(struct control *control, const char *name, struct error *err);

/* URLs are in their stored form. A NULL source is none. */
bool group_update_target(struct control *control, const char *group, const char *url,
                         struct error *err);
bool group_update_source(struct control *control, const char *group, const char *url,
                         struct error *err);

/* As the fields of the same names in a group's state. */
struct applyupto {
    lsn_t lsn;
    int64_t time_us;
    lsn_t cleared_lsn;
};

bool group_update_applyupto(struct control *control, const char *group,
                            const struct applyupto *upto, struct error *err);

/* Also clears a stop at that very transaction. */
bool group_update_skip(struct control *control, const char *queue, lsn_t lsn, struct error *err);

/* An earlier reason is kept. */
bool group_update_diverged(struct control *control, const char *group, const char *reason,
                           struct error *err);

/* After a table has been marked diverged in `source_tables`. */
bool group_update_count_divergence(struct control *control, const char *group, const char *reason,
                                   struct error *err);

#endif
