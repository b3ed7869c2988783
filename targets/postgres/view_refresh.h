/* Refreshes one materialized view without lending our rights to another role.
 *
 * The server runs a view's query as its owner, with whatever code that reaches by then. At the
 * source the owner chooses when to take that risk, and a failover does not ask. So a view whose
 * owner has our rights, and that reaches a lesser role's code, belongs to that role while it is
 * refreshed. */
#ifndef TARGETS_POSTGRES_VIEW_REFRESH_H
#define TARGETS_POSTGRES_VIEW_REFRESH_H

#include "db/sql.h"
#include "message/facts.h"

/* In a transaction of its own. `view` is SQL. */
bool pg_view_refresh(struct sql *db, const char *view, bool with_data, struct error *err);

/* Only reads. Fails if a view that the samples say is populated has no one role to run as, or one
 * that may not read its tables. */
bool pg_view_refresh_check(struct sql *db, const struct facts *samples, struct error *err);

#endif
