/* Checks on where an operator puts a target, a source or a queue's store. They change nothing. */
#ifndef OPS_COMMON_LOCATION_CHECK_H
#define OPS_COMMON_LOCATION_CHECK_H

#include "coordinator/store/control.h"

/* Whether it is a file that has not been made yet. */
bool location_is_absent(const struct url *url);

/* The target need not exist. If it does, it must be a database, and not a store of ours. */
bool location_check_target(const char *given, const struct url *control, struct error *err);

/* The source's secret may be known only where capture runs, so env: and file: are not followed. */
bool location_check_source(const char *given, struct error *err);

/* Refuses a store that is the control store, a target or another queue's store, and a target that
 * is a queue's store. `owner` is the queue or group whose URL `stored` is. */
bool location_check_unshared(struct control *control, const char *owner, const char *stored,
                             bool is_store, struct error *err);

#endif
