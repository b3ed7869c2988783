/* Empties the target's namesake of a partition that was truncated at the source. */
#ifndef TARGETS_POSTGRES_PARTITION_H
#define TARGETS_POSTGRES_PARTITION_H

#include "targets/target.h"

bool pg_target_empty_partition(struct target *target, const struct change *change, bool *is_done,
                               struct error *err);

#endif
