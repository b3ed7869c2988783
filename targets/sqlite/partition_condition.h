/* Rewrites the constraint of a PostgreSQL partition for SQLite. No I/O.
 *
 * It takes only what means the same in both: comparisons of columns with integers, dates, times and
 * UUIDs, and equality with texts and booleans. Nothing of the input reaches the SQL unquoted. */
#ifndef TARGETS_SQLITE_PARTITION_CONDITION_H
#define TARGETS_SQLITE_PARTITION_CONDITION_H

#include "base/buf.h"

#include <stdbool.h>

/* Start from {0}, and free both. */
struct partition_condition {
    struct buf rows;      /* True for the partition's rows. */
    struct buf unordered; /* True for a row whose date does not sort as its text does. */
};

/* False if it cannot be rewritten. */
bool partition_condition_rewrite(const char *constraint, struct partition_condition *condition);

#endif
