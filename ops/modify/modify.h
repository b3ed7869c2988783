/* Changes a group or a queue while it runs. */
#ifndef OPS_MODIFY_MODIFY_H
#define OPS_MODIFY_MODIFY_H

#include "base/buf.h"
#include "coordinator/store/control.h"

/* Stores what `words` say, all or nothing, then waits for running appliers to take it up. If that
 * wait times out, the error says that the change is stored. Adds one line's worth on what changed
 * to `summary`; it holds no secret. */
bool modify(struct control *control, const char *name, const char *const *words, size_t count,
            int timeout_ms, struct buf *summary, struct error *err);

#endif
