/* Decides which queues can still skip a transaction. */
#ifndef OPS_MODIFY_SKIP_H
#define OPS_MODIFY_SKIP_H

#include "coordinator/store/group_state.h"

/* Under a hold that lets nothing more be dispatched: whether the queue has yet to apply `lsn`. If
 * the transaction is in flight, waits for its outcome. */
bool skip_is_possible(struct control *control, const char *queue, lsn_t lsn, int timeout_ms,
                      bool *possible, struct error *err);

#endif
