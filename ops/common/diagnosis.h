/* Reads what coordinator/rules/obstacle.h has to know of a group's processes. */
#ifndef OPS_COMMON_DIAGNOSIS_H
#define OPS_COMMON_DIAGNOSIS_H

#include "coordinator/rules/obstacle.h"
#include "coordinator/store/control.h"

/* One for each queue of the group; the caller frees them. Read them before the target's progress: a
 * process that is found gone has then done all that it will. */
struct obstacle_facts *diagnosis_read(struct control *control, const struct group_state *group,
                                      struct error *err);

/* obstacle_find, which asks the queue's store before it blames a missing producer. If that cannot
 * be read, `why` is its error. */
struct obstacle diagnosis_explain(struct control *control, const struct group_state *group,
                                  struct obstacle_facts *facts, const struct queue_state *queue,
                                  lsn_t lsn);

#endif
