/* What a verdict needs to know of the target, for every kind of failover and for status. */
#ifndef COORDINATOR_VERDICT_FACTS_H
#define COORDINATOR_VERDICT_FACTS_H

#include "coordinator/rules/verdict.h"
#include "coordinator/schema_audit.h"
#include "coordinator/store/source_state.h"

/* Replaces the progress in `facts`, which match the group's queues. */
bool verdict_facts_read_progress(struct target *target, const struct group_state *group,
                                 struct verdict_queue *facts, struct error *err);

/* Points each queue's `latest_copy` into `copies`. No I/O. */
void verdict_facts_place_copies(const struct group_state *group, const struct table_copies *copies,
                                struct verdict_queue *facts);

/* A table whose copy the target has no record of, or NULL. A load records a copy in the target
 * first, so read `state` before `copies`. No I/O. */
const char *verdict_facts_lost_copy(const struct group_state *group,
                                    const struct source_state *state,
                                    const struct table_copies *copies);

/* As schema_audit_read, with the stored differences in the same sentence. */
bool verdict_facts_read_differences(const struct schema_audit *audit, bool afresh,
                                    struct schema_outcome *outcome, struct error *err);

#endif
