/* The columns that the tables of ignore_columns had when the operator last set it. Wherever renames
 * have not been followed since, the source is held against them. See rules/column_order.h. */
#ifndef COORDINATOR_STORE_COLUMN_ORDERS_H
#define COORDINATOR_STORE_COLUMN_ORDERS_H

#include "coordinator/store/control.h"
#include "message/facts.h"

/* Stores one table's. It may run inside a write. */
bool column_orders_put(struct control *control, const char *group, const struct fact *order,
                       struct error *err);

/* ERROR_INPUT if a column of `now` may have ignored values. A listed table that is seen for the
 * first time is stored; but `after_gap` it is refused too. */
bool column_orders_check(struct control *control, const char *group, const struct facts_change *now,
                         bool after_gap, struct error *err);

/* Stores the order of one table of a stream. If `is_judged`, one that may have ignored values is
 * ERROR_INPUT instead, unless the operator has accepted it. */
bool column_orders_follow(struct control *control, const char *group, const struct fact *now,
                          bool is_judged, struct error *err);

/* Accepts these for a stream, and those that it was refused. It may run inside a write. */
bool column_orders_accept(struct control *control, const char *group, const struct facts *orders,
                          struct error *err);

#endif
