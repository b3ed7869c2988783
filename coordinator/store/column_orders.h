/* The columns that each table of a stream had when it was last described, against which its next
 * description is held. See rules/column_order.h. */
#ifndef COORDINATOR_STORE_COLUMN_ORDERS_H
#define COORDINATOR_STORE_COLUMN_ORDERS_H

#include "coordinator/store/control.h"
#include "message/facts.h"

/* Stores the order of one table of a stream. If `is_judged`, one that may have ignored values is
 * ERROR_INPUT instead, unless the operator has accepted it. */
bool column_orders_follow(struct control *control, const char *group, const struct fact *now,
                          bool is_judged, struct error *err);

/* Accepts these for a stream, and those that it was refused. It may run inside a write. */
bool column_orders_accept(struct control *control, const char *group, const struct facts *orders,
                          struct error *err);

#endif
