/* Reading a target as it was at one moment, while others go on writing to it. */
#ifndef TARGETS_READING_H
#define TARGETS_READING_H

#include "message/facts.h"
#include "message/routes.h"
#include "targets/target.h"

/* Begins a read transaction. Until target_rollback, whatever is read through this connection,
 * progress and copies included, is of that one moment. The tables that `routes` give to a queue
 * are kept from changes that the view would not survive. */
bool target_view_begin(struct target *target, const struct routes *routes, struct error *err);

/* Whether sharing a view means copying it, and so needs a folder. */
bool target_view_is_copied(const struct target *target);

/* Lets other programs see the open view, and returns what they need for that, which the caller
 * frees: PostgreSQL's snapshot id, good while the view is open; or the path of a copy of a SQLite
 * file, made in `folder`, after which the view is ended. */
char *target_view_share(struct target *target, const char *folder, struct error *err);

/* A receiver has none. Its stamp never changes, and its description only names tables. */
bool target_has_schema(const struct target *target);

/* The target's schema as it will be after a failover, with the contracts of audit/describe.h. */
bool target_stamp(struct target *target, int64_t *stamp, struct error *err);
bool target_describe(struct target *target, int timeout_ms, struct facts *facts, struct error *err);

#endif
