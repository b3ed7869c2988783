/* Notices a target that has lost a repair or a copy, as a backup or an asynchronous standby does.
 * No queue holds the rows that those write, and they may take the LSNs back, so the target's
 * progress cannot show it. Each is counted, first at the target and then in the control store. */
#ifndef COORDINATOR_STORE_LOST_REWRITES_H
#define COORDINATOR_STORE_LOST_REWRITES_H

#include "coordinator/store/control.h"
#include "message/facts.h"

/* The count among a target's facts; 0 if they have none. */
int64_t lost_rewrites_find(const struct facts *facts);
void lost_rewrites_add(struct facts *facts, int64_t count);

/* The control store's count. Read it before the target's, which is then no lower. */
bool lost_rewrites_read(struct control *control, const char *group, int64_t *count,
                        struct error *err);
bool lost_rewrites_write(struct control *control, const char *group, int64_t count,
                         struct error *err);

#endif
