/* Keeps applied frames until the target's own standbys have them too, so that they can be applied
 * again to one that is promoted. No I/O.
 *
 * It notes what was applied at one position of the target's log, and lets that go once the standbys
 * have passed the position. A standby is waited for only so long, or it would fill the queues. */
#ifndef APPLIER_SCHEDULE_RETENTION_H
#define APPLIER_SCHEDULE_RETENTION_H

#include "targets/standbys.h"

/* Starts zeroed. */
struct retention {
    lsn_t keep_from_lsn; /* The lowest that a standby may lack; LSN_NONE if there is no standby. */
    int64_t due_us;      /* For the next look at the standbys. */

    lsn_t applied_lsn; /* These three are of the look that the standbys have yet to pass. */
    lsn_t log_lsn;     /* LSN_NONE if there is none. */
    int64_t looked_us;
};

/* Every queue was applied through `applied_lsn` before `standbys` was read. */
void retention_note(struct retention *retention, lsn_t applied_lsn,
                    const struct target_standbys *standbys, int64_t now_us);

/* How much of what is applied may be deleted. */
static inline lsn_t retention_limit(lsn_t applied_lsn, lsn_t keep_from_lsn)
{
    return keep_from_lsn == LSN_NONE ? applied_lsn : lsn_min(applied_lsn, keep_from_lsn - 1);
}

#endif
