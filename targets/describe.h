/* The target's schema as it will be after a failover, with the contracts of audit/describe.h. */
#ifndef TARGETS_DESCRIBE_H
#define TARGETS_DESCRIBE_H

#include "message/facts.h"
#include "targets/target.h"

bool target_stamp(struct target *target, int64_t *stamp, struct error *err);
bool target_describe(struct target *target, int timeout_ms, struct facts *facts, struct error *err);

#endif
