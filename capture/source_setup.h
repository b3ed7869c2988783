/* Sets a group up at its source, for capture, load and check.
 *
 * Whatever changes the source excludes the same in other processes, reads the control store anew,
 * and may be killed anywhere and called again. Invariant: a table or a slot that the control store
 * records is at the source; what a crash leaves there unrecorded is replaced or removed later.
 * Errors name the group. */
#ifndef CAPTURE_SOURCE_SETUP_H
#define CAPTURE_SOURCE_SETUP_H

#include "capture/site_client.h"

/* A group with no source is ERROR_INPUT. No I/O. */
bool source_setup_check_named(const struct group_state *group, struct error *err);

/* Checks that too. Changes nothing. */
struct source *source_setup_open(struct control *control, const struct group_state *group,
                                 struct error *err);

/* The same, from wherever a producer runs. */
struct source *source_setup_reach(struct site_client site, const struct group_state *group,
                                  struct error *err);

/* For short questions. `timeout_ms` is for connecting and for each lock; a source that takes much
 * longer over an answer is ERROR_UNAVAILABLE. */
struct source *source_setup_open_briefly(struct control *control, const struct group_state *group,
                                         int timeout_ms, struct error *err);

/* The source's tables that a queue claims. If `strict`, a table that nothing claims or ignores, or
 * that two queues claim, is ERROR_INPUT, and so is an exact name that the source lacks; otherwise
 * they are left out. Changes nothing. */
bool source_setup_list_claimed(struct source *source, const struct group_state *group, bool strict,
                               struct definitions *tables, struct error *err);

/* *table names one that a queue claims and the source does not track, for the caller to free; it is
 * NULL if there is none. Changes nothing. */
bool source_setup_find_untracked(struct control *control, struct source *source,
                                 const struct group_state *group, char **table, struct error *err);

/* ERROR_INPUT if the route gives a queue, by its exact name, a table that is not among `tables`. */
bool source_setup_check_route(const struct group_state *group, const struct route *route,
                              const struct definitions *tables, struct error *err);

/* ERROR_INCONSISTENT if the group was set up at another database, or another history of this one.
 * A promoted standby passes if it has all that the queues have published. Changes nothing. */
bool source_setup_check_identity(struct source *source, const struct group_state *group,
                                 struct error *err);

/* The same if a slot that the group depends on is gone. Changes nothing. */
bool source_setup_check_slots(struct control *control, struct source *source, const char *group,
                              struct error *err);

/* Checks the identity for the capture of `capture`, a group or a queue, and moves the group on to a
 * promoted standby that has its slots and all that it has received. The calls below do that too, on
 * behalf of the group's loader. */
bool source_setup_follow(struct site_client site, struct source *source, const char *group,
                         const char *capture, struct error *err);

/* The first time, tracks the claimed tables, makes the group's slot, and records both with the
 * source's identity. Later it only checks the identity. */
bool source_setup_set_up(struct site_client site, struct source *source, const char *group,
                         struct error *err);

/* Tracks `tables` too, as not loaded unless they are tracked already, and takes the fingerprint of
 * each anew. Only for a load, before its snapshot, with their queues gated. */
bool source_setup_track(struct control *control, struct source *source, const char *group,
                        const struct definitions *tables, struct error *err);

/* Whether source_setup_untrack has anything to do. No I/O. */
bool source_setup_has_unclaimed(const struct group_state *group, const struct source_state *state);

/* Stops tracking the tables that no queue claims any more. */
bool source_setup_untrack(struct site_client site, struct source *source, const char *group,
                          struct error *err);

/* For a full reload after a lost slot or a change of source: marks every table as not loaded, gates
 * every queue, and sets the group up anew. The caller awaits the appliers afterwards. A source
 * whose LSNs are below those in the queues is ERROR_INCONSISTENT. */
bool source_setup_start_over(struct control *control, struct source *source, const char *group,
                             struct error *err);

/* Only the last part of that, for a group that is `mending` and whose producers have ended. */
bool source_setup_anew(struct control *control, struct source *source, const char *group,
                       struct error *err);

/* Gives `name`, a group or a queue whose producer the caller is, a slot that has missed nothing,
 * and drops those that are needed no more. */
bool source_setup_claim_slot(struct site_client site, struct source *source, const char *group,
                             const char *name, lsn_t *floor_lsn, struct error *err);

/* For a queue that is about to be added: copies the slot that is furthest behind as the group's,
 * unless it has one. */
bool source_setup_add_group_slot(struct control *control, struct source *source, const char *group,
                                 struct error *err);

/* For a queue that is about to be removed: drops its own slot, and the group's if no other queue
 * needs that. The group's last slot becomes the group's own instead. */
bool source_setup_release_slot(struct control *control, struct source *source, const char *group,
                               const char *queue, struct error *err);

#endif
