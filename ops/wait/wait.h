/* Waiting until a queue, or every queue of a group, has applied through an LSN. */
#ifndef OPS_WAIT_WAIT_H
#define OPS_WAIT_WAIT_H

#include "base/lsn.h"
#include "coordinator/store/control.h"

#define WAIT_FOREVER (-1)

/* If *lsn is LSN_NONE it becomes the source's position, once a due load has ended; or with no
 * source, or after a failover, the highest that those queues hold complete now. ERROR_TIMEOUT says
 * what is holding them back, as the log does during a long wait. */
bool wait_applied(struct control *control, const char *name, lsn_t *lsn, int timeout_ms,
                  struct error *err);

#endif
