/* How far the target's own standbys have its log, for a target that can have any. */
#ifndef TARGETS_STANDBYS_H
#define TARGETS_STANDBYS_H

#include "targets/target.h"

/* Positions in the target's log, which have nothing to do with the source's LSNs. */
struct target_standbys {
    lsn_t log_lsn;       /* Every commit so far lies at or below it. */
    lsn_t connected_lsn; /* Flushed by all that are connected; LSN_MAX if none is known. */
    lsn_t absent_lsn;    /* The same for those that are away and have a slot. */
};

/* Between rounds. */
bool target_read_standbys(struct target *target, struct target_standbys *standbys,
                          struct error *err);

#endif
