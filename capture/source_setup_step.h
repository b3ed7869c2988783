/* One exclusive step of setting a group up at its source. For the files behind source_setup.h
 * alone. */
#ifndef CAPTURE_SOURCE_SETUP_STEP_H
#define CAPTURE_SOURCE_SETUP_STEP_H

#include "capture/source_setup.h"

struct source_setup_step {
    struct site_client site;
    struct source *source;
    const char *group;
    struct site_client_lock *lock;
    struct group_state *group_state; /* This and `state` are read under the lock. */
    struct source_state state;
};

/* Waits for the lock until a stop is requested. Call source_setup_step_end even after a failure. */
bool source_setup_step_begin(struct source_setup_step *step, struct site_client site,
                             struct source *source, const char *group, struct error *err);

/* Writes a note on the group, under the lock. */
bool source_setup_step_note(struct source_setup_step *step, struct note note, struct error *err);

/* Reads the states of the group and its source again, after a write. */
bool source_setup_step_refresh(struct source_setup_step *step, struct error *err);

/* Returns `ok`, with the group named in the error. */
bool source_setup_step_end(struct source_setup_step *step, bool ok, struct error *err);

/* As in source_setup.h, but leaving it to source_setup_step_end to name the group. */
bool source_setup_step_list_claimed(struct source *source, const struct group_state *group,
                                    bool strict, struct definitions *tables, struct error *err);
bool source_setup_step_check_slots(const struct source_setup_step *step, struct error *err);
bool source_setup_step_follow(struct source_setup_step *step, const char *capture,
                              struct error *err);

/* Drops every slot that is recorded as not made, or whose queue is gone, but for `kept`. One that
 * cannot be dropped yet is left for the next time. */
void source_setup_sweep_slots(struct source_setup_step *step, const char *kept);

#endif
