/* What the parts of a switchover share. For the files behind switchover.h alone. */
#ifndef OPS_SWITCHOVER_STATE_H
#define OPS_SWITCHOVER_STATE_H

#include "capture/source_setup.h"
#include "coordinator/store/switchover_state.h"
#include "ops/switchover/switchover.h"

struct switchover {
    struct control *control;
    const struct switchover_options *options;
    struct switchover_report *report;
    struct group_state *group_state;
    struct switchover_state state;
    struct source *source; /* With its log pinned; NULL until it is needed. */
};

/* catch_up.c */

/* Refuses a group whose state rules a switchover out. No I/O. */
bool catch_up_check_group(const struct group_state *group, struct error *err);

/* Opens the source, pins its log, and refuses what the log cannot show. */
bool catch_up_open_source(struct switchover *run, struct error *err);

/* Refuses if the source is being written. Otherwise waits until the target has all that it has,
 * with a capture and appliers of its own where none run. */
bool catch_up_await(struct switchover *run, struct error *err);

/* Brings over the large objects that have changed; once the group is closed, by comparing all. */
bool catch_up_copy_large_objects(struct switchover *run, bool is_caught_up, struct error *err);

/* reverse_columns.c */

/* Refuses a way back on which the old source could lose values that only it has. */
bool reverse_check_columns(const struct group_state *group, struct source *new_source,
                           const struct url *url, struct error *err);

/* reverse.c. Each does nothing unless the state names a reverse group. */

/* Changes nothing. */
bool reverse_check(struct switchover *run, struct error *err);

/* Makes the reverse group's own tables in an old source that is a file, before the last catching
 * up. Later, that change to its schema would count as a write. */
bool reverse_install_early(struct switchover *run, struct error *err);

/* Leaves it paused. Safe to repeat. */
bool reverse_set_up(struct switchover *run, struct error *err);
bool reverse_resume(struct switchover *run, struct error *err);

/* Removes as much of it as was made. */
bool reverse_undo(struct switchover *run, struct error *err);

#endif
