/* PostgreSQL stores money as a count of the smallest coin, and lc_monetary says how many digits of
 * it are a fraction: the scale. Our sessions pin lc_monetary to C, so a server reads and writes
 * every count as if it were cents: 1,500 yen as $15.00. Changes carry the amount instead: 1500.
 * No I/O. */
#ifndef MESSAGE_MONEY_H
#define MESSAGE_MONEY_H

#include "base/arena.h"
#include "base/buf.h"
#include "message/table.h"
#include "message/value.h"

#define MONEY_PINNED_SCALE 2

/* Whether it is money, or an array of it. */
bool money_is_type(const char *type);
bool money_is_in(const struct table *table);

/* Replaces each count in a server's text with its amount, which has exactly `scale` digits after
 * the point. A value that is no text is left alone. */
void money_to_amounts(struct value *value, int scale, struct arena *arena);

/* A copy of `row` in which that is done to each column of money. */
const struct value *money_row_to_amounts(const struct table *table, const struct value *row,
                                         int scale, struct arena *arena);

/* Adds a count as a pinned session writes it: -$1,234.50. */
void money_add_count(struct buf *out, int64_t count);

/* Calls `add` for `text`, or for each element if it is an array, to put another in its place. */
typedef bool money_rewriter(void *context, const char *text, size_t size, struct buf *out);
bool money_rewrite(const char *text, size_t size, money_rewriter *add, void *context,
                   struct buf *out);

#endif
