/* Whether an ignored column's values may have come to be under another name, judged by a table's
 * columns at two times. A rename keeps a column's place, and a new column comes last. No I/O. */
#ifndef COORDINATOR_RULES_COLUMN_ORDER_H
#define COORDINATOR_RULES_COLUMN_ORDER_H

#include "message/column_list.h"

/* Of the table `name`. The value has a line for each column: '+' if it is listed or else '-', and
 * its name. */
#define FACT_LISTED_ORDER "listed_order"

/* Adds one for any table of a stream. An unlisted column with the name of a listed one has '?'. */
void column_order_describe_streamed(const struct column_list *list, const struct table *table,
                                    struct facts *orders);

/* A column of `now` that may have the values of one that was listed `then`, or is new and has '?';
 * NULL if there is none. `then` is empty for a new table. */
const char *column_order_find_suspect(const char *then, const char *now, struct arena *arena);

/* Whether a table with no listed column is new, or has both lost and gained columns. A stream
 * shows no more of a listed table that has taken its name. */
bool column_order_may_be_another(const char *then, const char *now, struct arena *arena);

#endif
