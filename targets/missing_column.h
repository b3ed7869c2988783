/* The error for a column that the source has and the target lacks. */
#ifndef TARGETS_MISSING_COLUMN_H
#define TARGETS_MISSING_COLUMN_H

#include "base/error.h"

/* Sets ERROR_FAILED and returns false. `type` is the target's for the column, or empty. The hint
 * has no statement: a change does not say whether its column is new or renamed, nor which default
 * the older rows got, and a guess would leave those rows wrong. */
bool target_fail_missing_column(const char *table, const char *column, const char *type,
                                struct error *err);

#endif
