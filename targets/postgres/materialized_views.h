/* Populates the target's materialized views after a failover. */
#ifndef TARGETS_POSTGRES_MATERIALIZED_VIEWS_H
#define TARGETS_POSTGRES_MATERIALIZED_VIEWS_H

#include "db/sql.h"
#include "targets/promotion.h"

/* Unless `is_repeat`, refreshes those that the samples say were populated, and lists the others in
 * `promotion`. Each is refreshed in a transaction of its own: killed part way, it is simply run
 * again. */
bool pg_refresh_views(struct sql *db, const struct facts *samples, bool is_repeat,
                      struct arena *arena, struct promotion *promotion, struct error *err);

#endif
