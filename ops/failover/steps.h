/* The steps of failover_run, by their file, and what they share. */
#ifndef OPS_FAILOVER_STEPS_H
#define OPS_FAILOVER_STEPS_H

#include "coordinator/store/phase.h"
#include "ops/common/group_scan.h"
#include "ops/failover/failover.h"

struct failover {
    struct control *control;
    const struct failover_options *options;
    struct group_state *group_state;
    struct group_scan *scan;
    struct verdict verdict;
    struct phase_point point;
};

enum frames_to_check {
    ALL_FRAMES,
    NEW_FRAMES, /* Those that have come since the last assessment. */
};

/* assess.c */

/* Reads the control store, the queues and the target afresh, and gives the verdict on them. */
bool failover_assess(struct failover *run, enum frames_to_check frames, struct error *err);

/* Makes `point` from the verdict's LSN. It does not free the earlier one. */
bool failover_describe_point(struct failover *run, const char *forced_reason, struct error *err);

/* close.c */

/* Killed in here, the group stays closing: nothing is applied until a repeat or a reopen. */
bool failover_close(struct failover *run, struct error *err);

/* Nothing that was dispatched before it can commit afterwards. */
bool failover_fence_target(struct failover *run, struct error *err);

/* drain.c: it ends by storing the verdict. */
bool failover_drain(struct failover *run, struct error *err);

/* promote.c */
bool failover_promote(const struct failover *run, struct failover_report *report,
                      struct error *err);

#endif
