/* Amounts of money, as a target's column takes them. See message/money.h. No I/O. */
#ifndef TARGETS_MONEY_H
#define TARGETS_MONEY_H

#include "message/money.h"

/* Replaces each amount in `text`, which may be an array, with its count of coins at `scale`, as a
 * pinned session writes it. Text that is no number stays as it is. False if a count would be
 * rounded, or is too large. */
bool money_to_counts(const char *text, size_t size, int scale, struct buf *out);

/* Whether the first amount in `text` is written with the digits of cents after its point. */
bool money_has_cents(const char *text, size_t size);

#endif
