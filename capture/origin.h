/* Sets a group up at its source, for capture, load and check.
 *
 * Whatever changes the source excludes the same in other processes, reads the control store anew,
 * and may be killed anywhere and called again. Invariant: a table or a slot that the control store
 * records is at the source; what a crash leaves there unrecorded is replaced or removed later.
 * Errors name the group. */
#ifndef CAPTURE_ORIGIN_H
#define CAPTURE_ORIGIN_H

#include "capture/standby.h"

/* A group with no source is ERROR_INPUT. No I/O. */
bool origin_check_named(const struct group_view *view, struct error *err);

/* Checks that too. Changes nothing. */
struct source *origin_open(struct control *control, const struct group_view *view,
                           struct error *err);

/* The same, from wherever a producer runs. */
struct source *origin_reach(struct standby standby, const struct group_view *view,
                            struct error *err);

/* For short questions. `timeout_ms` is for connecting and for each lock; a source that takes much
 * longer over an answer is ERROR_UNAVAILABLE. */
struct source *origin_open_briefly(struct control *control, const struct group_view *view,
                                   int timeout_ms, struct error *err);

/* The source's tables that a queue claims. If `strict`, a table that nothing claims or ignores, or
 * that two queues claim, is ERROR_INPUT, and so is an exact name that the source lacks; otherwise
 * they are left out. Changes nothing. */
bool origin_list_claimed(struct source *source, const struct group_view *view, bool strict,
                         struct definitions *tables, struct error *err);

/* *table names one that a queue claims and the source does not track, for the caller to free; it is
 * NULL if there is none. Changes nothing. */
bool origin_find_untracked(struct control *control, struct source *source,
                           const struct group_view *view, char **table, struct error *err);

/* NULL if no one queue claims the table. */
const struct queue_view *origin_queue_of(const struct group_view *view, const char *table);

/* ERROR_INPUT if the route gives a queue, by its exact name, a table that is not among `tables`. */
bool origin_check_route(const struct group_view *view, const struct route *route,
                        const struct definitions *tables, struct error *err);

/* ERROR_INCONSISTENT if the group was set up at another database, or another history of this one.
 * Changes nothing. */
bool origin_check_identity(struct source *source, const struct group_view *view, struct error *err);

/* The same if a slot that the group depends on is gone. Changes nothing. */
bool origin_check_slots(struct control *control, struct source *source, const char *group,
                        struct error *err);

/* The first time, tracks the claimed tables, makes the group's slot, and records both with the
 * source's identity. Later it only checks the identity. */
bool origin_set_up(struct standby standby, struct source *source, const char *group,
                   struct error *err);

/* Tracks `tables` too, as not loaded unless they are tracked already, and takes the fingerprint of
 * each anew. Only for a load, before its snapshot, with their queues gated. */
bool origin_track(struct control *control, struct source *source, const char *group,
                  const struct definitions *tables, struct error *err);

/* Whether origin_untrack has anything to do. No I/O. */
bool origin_has_unclaimed(const struct group_view *view, const struct sourcing *state);

/* Stops tracking the tables that no queue claims any more. */
bool origin_untrack(struct standby standby, struct source *source, const char *group,
                    struct error *err);

/* For a full reload after a lost slot or a change of source: marks every table as not loaded, gates
 * every queue, and sets the group up anew. The caller awaits the appliers afterwards. A source
 * whose LSNs are below those in the queues is ERROR_INCONSISTENT. */
bool origin_start_over(struct control *control, struct source *source, const char *group,
                       struct error *err);

/* Gives `name`, a group or a queue whose producer the caller is, a slot that has missed nothing,
 * and drops those that are needed no more. */
bool origin_claim_slot(struct standby standby, struct source *source, const char *group,
                       const char *name, lsn_t *floor_lsn, struct error *err);

/* For a queue that is about to be removed: drops its own slot, and the group's if no other queue
 * needs that. The group's last slot becomes the group's own instead. */
bool origin_release_slot(struct control *control, struct source *source, const char *group,
                         const char *queue, struct error *err);

#endif
