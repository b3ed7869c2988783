/* Brings a group to the only state in which its routing may change: producers held between
 * transactions, and every queue complete through one LSN. Otherwise a table that moves could have
 * a change on two queues, or on neither. The appliers may be anywhere below that LSN. */
#ifndef OPS_COMMON_QUIESCE_H
#define OPS_COMMON_QUIESCE_H

#include "coordinator/hold.h"

/* The queues end at *lsn until the hold is released. The producers of those that are behind go on
 * until they have caught up; one that has none is ERROR_INCONSISTENT. Needs no target. */
struct hold *quiesce_take(struct control *control, const char *group, const char *purpose,
                          int timeout_ms, lsn_t *lsn, struct error *err);

/* Refuses a group whose failover has begun. Ask again inside the write that changes routing, since
 * a failover does not wait for a hold. */
bool quiesce_check_open(struct control *control, const char *group, struct error *err);

#endif
