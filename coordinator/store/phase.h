/* A group's way through a failover, as the control store records it: open, closing, failed over,
 * and open again. Every write is durable and wakes the group; its caller holds ROLE_FAILOVER. */
#ifndef COORDINATOR_STORE_PHASE_H
#define COORDINATOR_STORE_PHASE_H

#include "coordinator/rules/verdict.h"
#include "coordinator/store/group_state.h"

/* What was decided when the point was stored. */
struct phase_point {
    lsn_t lsn;
    int64_t time_us;     /* The source's; 0 if it is not known. */
    char *forced_reason; /* The reason that the operator overrode; NULL if there was none. */
    int64_t *stranded;   /* For each queue of the group. */
    bool finished;       /* See phase_finish. Only phase_load_point sets it. */
};

/* Where a queue really stands, to replace what mcgsync remembers. */
struct phase_position {
    lsn_t complete_lsn;
    lsn_t applied_lsn;
    bool purged;  /* Nothing is left to apply, so whatever stopped the queue is gone too. */
    bool emptied; /* The purge has also been through the queue's store, which ends it. */
};

/* Keeps a failover from beginning until the lock is given up, and fails if one has. */
struct control_lock *phase_exclude_failover(struct control *control, const char *group,
                                            int timeout_ms, struct error *err);
bool phase_check_open(struct control *control, const char *group, struct error *err);

/* From open to closing. Appliers stop dispatching. */
bool phase_close(struct control *control, const char *group, struct error *err);

/* From closing to failed over. */
bool phase_store_point(struct control *control, const struct group_state *group,
                       const struct phase_point *point, struct error *err);

/* Replaces a stored point that the target cannot reach. */
bool phase_lower_point(struct control *control, const struct group_state *group,
                       const struct phase_point *point, struct error *err);

/* Of a group that has failed over. Release the point with phase_point_free, even after a failure.
 */
bool phase_load_point(struct control *control, const struct group_state *group,
                      struct phase_point *point, struct error *err);
void phase_point_free(struct phase_point *point);

/* Gives a stored point a `forced_reason` that has come to light only after the drain. */
bool phase_store_objection(struct control *control, const char *group, const char *reason,
                           struct error *err);

/* Records how the drain turned out, for those who read mcgparms. */
bool phase_store_verdict(struct control *control, const char *group, const struct verdict *verdict,
                         struct error *err);

/* The last step of a failover: the target is at the point, and ready for writes. */
bool phase_finish(struct control *control, const char *group, struct error *err);

/* Also fences the queue's applier, which would otherwise publish what it knew before. */
bool phase_set_position(struct control *control, const char *group, const char *queue,
                        const struct phase_position *position, struct error *err);

/* Back to open, forgetting any point. Unless it is NULL, `diverged` is recorded too. */
bool phase_open(struct control *control, const char *group, const char *diverged,
                struct error *err);

/* Clears the control store's records of divergence. */
bool phase_clear_diverged(struct control *control, const char *group, struct error *err);

/* A number that rises whenever such a record is made. These two need no lock. */
bool phase_count_divergences(struct control *control, const char *group, int64_t *count,
                             struct error *err);

/* Clears the records, unless another has been made since `count` was read. */
bool phase_clear_counted(struct control *control, const char *group, int64_t count,
                         struct error *err);

/* Clears them, and takes its target as loaded. */
bool phase_trust(struct control *control, const char *group, struct error *err);

/* Inside the write that declares a group again: it had failed over, and stands at `lsn`. */
bool phase_restore_point(struct control *control, const char *group, lsn_t lsn, struct error *err);

#endif
