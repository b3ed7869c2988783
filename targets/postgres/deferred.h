/* Enforces deferrable unique and exclusion constraints, which a replica's session does not.
 *
 * Rows may collide in the middle of a transaction, as they did at the source. So the places of the
 * rows that it writes are noted, and those still there are checked just before it commits. */
#ifndef TARGETS_POSTGRES_DEFERRED_H
#define TARGETS_POSTGRES_DEFERRED_H

#include "targets/postgres/plan.h"

/* Takes note of the row that a statement returned, if any. Past a limit it notes only that the
 * whole table must be checked. */
void pg_deferred_note(struct pg_plan *plan, const PGresult *result);

/* Before a schema change, which may move the rows and rename their tables: notes that those tables
 * must be checked whole. */
void pg_deferred_postpone(struct pg_target *connection);

/* Sends the checks for every row noted. Their results must be in before a COMMIT is sent. */
bool pg_deferred_check(struct pg_target *connection, struct error *err);

#endif
