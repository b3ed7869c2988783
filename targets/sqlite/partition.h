/* Deletes the rows of a partition that was truncated at a PostgreSQL source. */
#ifndef TARGETS_SQLITE_PARTITION_H
#define TARGETS_SQLITE_PARTITION_H

#include "targets/target.h"

bool sqlite_target_empty_partition(struct target *target, const struct change *change,
                                   bool *is_done, struct error *err);

#endif
