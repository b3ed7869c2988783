/* Debezium's dates, times and intervals, as PostgreSQL writes them. Each function adds to `out`,
 * and is false for what is no such value. `digits` says what a count is of: 3, 6 or 9 digits of a
 * second. */
#ifndef INPUT_DEBEZIUM_TIME_TEXT_H
#define INPUT_DEBEZIUM_TIME_TEXT_H

#include "base/buf.h"

#include <stdint.h>

bool time_text_date(struct buf *out, int64_t days);

/* It may be negative, or longer than a day. */
void time_text_clock(struct buf *out, int64_t count, int digits);

bool time_text_timestamp(struct buf *out, int64_t count, int digits);

/* A date, a time, or both. Without `keeps_zone` it must be in UTC, which is left unsaid. */
bool time_text_iso(struct buf *out, const char *text, bool keeps_zone);

/* P1Y2M3DT4H5M6.7S, with every part. */
bool time_text_interval(struct buf *out, const char *text);

#endif
