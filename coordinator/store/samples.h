/* What the stored samples of a source (message/sample.h) mean for its group. */
#ifndef COORDINATOR_STORE_SAMPLES_H
#define COORDINATOR_STORE_SAMPLES_H

#include "coordinator/store/group_state.h"
#include "message/sample.h"

/* The last sample of an object that a schema change has dropped or renamed. Its parent is the kind
 * that it had, and its value the LSN at which it was missed, a space, and the value that it had. */
#define FACT_FORMER_SAMPLE "former_sample"

/* Whether it is the sample of a sequence or a materialized view. No I/O. */
bool samples_is_named(const struct fact *fact);

/* That value, if the target may still have the object under that name; otherwise NULL. No I/O. */
const char *samples_former_value(const struct group_state *group, const struct fact *former);

/* Adds the facts that a failover goes by, less those that the group ignores, and sorts them. */
bool samples_read(struct control *control, const struct group_state *group, struct facts *facts,
                  struct error *err);

/* Adds a FACT_DIFFERENCE for large objects that are not as they were copied, and for each sequence
 * of which a failover would know nothing. */
bool samples_add_differences(struct control *control, const struct group_state *group,
                             struct facts *differences, struct error *err);

#endif
