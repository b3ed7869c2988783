/* What the stored samples of a source (message/sample.h) mean for its group. */
#ifndef COORDINATOR_STORE_SAMPLES_H
#define COORDINATOR_STORE_SAMPLES_H

#include "coordinator/store/group_state.h"
#include "message/sample.h"

/* Adds the facts that a failover goes by, less those that the group ignores, and sorts them. */
bool samples_read(struct control *control, const struct group_state *group, struct facts *facts,
                  struct error *err);

/* Adds a FACT_DIFFERENCE for large objects that are not as they were copied, and for each sequence
 * of which a failover would know nothing. */
bool samples_add_differences(struct control *control, const struct group_state *group,
                             struct facts *differences, struct error *err);

#endif
