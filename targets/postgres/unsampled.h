/* A sequence or materialized view that was made or renamed after the source's last sample. */
#ifndef TARGETS_POSTGRES_UNSAMPLED_H
#define TARGETS_POSTGRES_UNSAMPLED_H

#include "message/sample.h"
#include "targets/target.h"

/* Fills empty `completed` with `samples`, sorted. If the target has replayed a schema change since
 * those were taken, it adds a cautious sample of each object that they lack. */
bool pg_complete_samples(struct target *target, const struct facts *samples,
                         struct facts *completed, struct error *err);

#endif
