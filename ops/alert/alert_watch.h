/* One group's alerts, for as long as this process is the one that watches it: looks at its status,
 * stores each transition, and sends what is stored. */
#ifndef OPS_ALERT_ALERT_WATCH_H
#define OPS_ALERT_ALERT_WATCH_H

#include "coordinator/store/control.h"

struct alert_watch;

struct alert_watch *alert_watch_new(const char *group);
void alert_watch_free(struct alert_watch *watch);
const char *alert_watch_group(const struct alert_watch *watch);

/* Does whatever is due, unless another process watches the group, and brings the monotonic
 * *wake_us forward to when more is. Logs its failures. A readable `cancel_fd` ends a send. */
void alert_watch_step(struct alert_watch *watch, struct control *control, int cancel_fd,
                      int64_t *wake_us);

#endif
