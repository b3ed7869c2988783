/* One exclusive step of setting a group up at its source. For the files behind origin.h alone. */
#ifndef CAPTURE_ORIGIN_STEP_H
#define CAPTURE_ORIGIN_STEP_H

#include "capture/origin.h"

struct origin_step {
    struct standby standby;
    struct source *source;
    const char *group;
    struct standby_lock *lock;
    struct group_view *view; /* This and `state` are read under the lock. */
    struct sourcing state;
};

/* Waits for the lock until a stop is requested. Call origin_step_end even after a failure. */
bool origin_step_begin(struct origin_step *step, struct standby standby, struct source *source,
                       const char *group, struct error *err);

/* Writes a note on the group, under the lock. */
bool origin_step_note(struct origin_step *step, struct note note, struct error *err);

/* Reads the view and the state again, after a write. */
bool origin_step_refresh(struct origin_step *step, struct error *err);

/* Returns `ok`, with the group named in the error. */
bool origin_step_end(struct origin_step *step, bool ok, struct error *err);

/* As in origin.h, but leaving it to origin_step_end to name the group. */
bool origin_step_list_claimed(struct source *source, const struct group_view *view, bool strict,
                              struct definitions *tables, struct error *err);
bool origin_step_check_identity(struct source *source, const struct group_view *view,
                                struct error *err);

/* Drops every slot that is recorded as not made, or whose queue is gone, but for `kept`. One that
 * cannot be dropped yet is left for the next time. */
void origin_sweep_slots(struct origin_step *step, const char *kept);

#endif
