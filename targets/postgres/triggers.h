/* Keeps triggers and rules from acting a second time on rows that the source's have acted on.
 *
 * A replica's session still fires those that are enabled ALWAYS or REPLICA. So the transaction that
 * first writes to a table holds them: it gives each the mode that means the same to an ordinary
 * session and nothing to ours, and records the real one in lockstep_held_triggers. Being part of
 * that transaction, a hold is fenced with it, and none can follow a promotion.
 *
 * Those that ignore_objects names are the target's own, and fire. So do all of them, in a group
 * that has no source. */
#ifndef TARGETS_POSTGRES_TRIGGERS_H
#define TARGETS_POSTGRES_TRIGGERS_H

#include "targets/backend.h"

/* Inside a write: holds those of a table and its partitions, and gives their modes back to any that
 * have become the target's own. Sets *changed if it did either. */
bool pg_triggers_hold(struct target *target, const char *table, int64_t oid, bool *changed,
                      struct error *err);

/* Whether any would still fire after that. It takes no lock on the table. */
bool pg_triggers_will_fire(struct target *target, const char *table, int64_t oid, bool *fire,
                           struct error *err);

/* Fails, with the grant as its hint, if one would have to be held and cannot be. It only reads. */
bool pg_triggers_check(struct target *target, const char *table, int64_t oid, struct error *err);

/* Gives all that the group holds their modes back: inside the open write, or else each in a
 * transaction of its own. */
bool pg_triggers_release(struct target *target, bool in_write, struct error *err);

#endif
