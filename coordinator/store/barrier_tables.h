/* Makes a group's routes, tracked tables and ignored columns follow a transaction that creates,
 * renames or drops tables or columns at the source. */
#ifndef COORDINATOR_STORE_BARRIER_TABLES_H
#define COORDINATOR_STORE_BARRIER_TABLES_H

#include "base/lsn.h"
#include "coordinator/store/column_changes.h"
#include "coordinator/store/control.h"
#include "message/facts.h"

/* For the producer of `name`, a group or a queue, whose queues durably have all that lies below the
 * transaction `lsn`. `origins` are as in message/table_origins.h. One durable write, and safe to
 * repeat. If routes must change while another producer has not come so far, it is ERROR_HELD. */
bool barrier_tables_follow(struct control *control, const char *group, const char *name, lsn_t lsn,
                           const struct facts_change *origins, const struct column_change *columns,
                           struct error *err);

#endif
