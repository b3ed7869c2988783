/* Empties the target's namesake of a partition that was truncated at the source. */
#ifndef TARGET_POSTGRES_PARTITION_H
#define TARGET_POSTGRES_PARTITION_H

#include "target/target.h"

bool pg_target_empty_partition(struct target *target, const struct change *change, bool *is_done,
                               struct error *err);

#endif
