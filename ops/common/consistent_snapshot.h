/* A view of a group's target in which its tables are as the source had them at exactly one
 * LSN. The group is held only while the view is taken, or for as long as the caller wants.
 *
 * At whichever LSN is quickest:  consistent_snapshot_freeze, consistent_snapshot_settle at
 * consistent_snapshot_floor, consistent_snapshot_release. At an LSN of the source:
 * consistent_snapshot_freeze, take a snapshot of the source, consistent_snapshot_settle at its LSN,
 * and consistent_snapshot_release at once or after writing to the target.
 *
 * A point that cannot be reached is ERROR_INCONSISTENT, and one that is not reached in time
 * ERROR_TIMEOUT; both name the queue and what to do. A stop request (base/stop.h) ends any wait.
 * Whenever the process dies, the hold ends with it. */
#ifndef OPS_COMMON_CONSISTENT_SNAPSHOT_H
#define OPS_COMMON_CONSISTENT_SNAPSHOT_H

#include "coordinator/store/group_state.h"
#include "targets/reading.h"

struct consistent_snapshot;

/* Refuses a group that is at no one LSN whatever it applies. */
bool consistent_snapshot_check_group(const struct group_state *group, struct error *err);

/* Waits for its turn behind other holds, and returns once nothing more is being applied. `purpose`
 * is a command's name, for status. `timeout_ms` is for this call, and again for
 * consistent_snapshot_settle. A group that has failed over is taken at its point; one that needs a
 * load is refused. */
struct consistent_snapshot *consistent_snapshot_freeze(struct control *control, const char *group,
                                                       const char *purpose, int timeout_ms,
                                                       struct error *err);

/* The lowest LSN at which it can settle; LSN_NONE if nothing was ever applied. */
lsn_t consistent_snapshot_floor(const struct consistent_snapshot *consistent);

/* Makes consistent_snapshot_settle go on without a queue that a transaction has stopped, or that
 * shares rounds with one, once it has received the LSN and nothing else holds it back. Its tables
 * are then not at that LSN in the view. */
void consistent_snapshot_pass_stopped(struct consistent_snapshot *consistent);

/* After consistent_snapshot_settle: whether that became of this queue of consistent_snapshot_group.
 */
bool consistent_snapshot_has_passed(const struct consistent_snapshot *consistent,
                                    const struct queue_state *queue);

/* Lets every queue apply through `lsn` and no further, waits for that, opens the view, and checks
 * every queue's progress inside it. Call it once. The group stays held at `lsn`. */
bool consistent_snapshot_settle(struct consistent_snapshot *consistent, lsn_t lsn,
                                struct error *err);

/* Lets the group go on. The view stays as it is. Repeating it does nothing. */
void consistent_snapshot_release(struct consistent_snapshot *consistent);

/* After consistent_snapshot_settle: a read-only connection that is inside the view
 * (targets/reading.h). */
struct target *consistent_snapshot_target(const struct consistent_snapshot *consistent);

/* The group as it was when last looked at; valid until consistent_snapshot_settle or
 * consistent_snapshot_free. */
const struct group_state *consistent_snapshot_group(const struct consistent_snapshot *consistent);

/* After consistent_snapshot_settle: why the view may differ from the source all the same, as a
 * sentence that names the queue or group; NULL if the group has not diverged. */
const char *consistent_snapshot_diverged(const struct consistent_snapshot *consistent);

/* Releases the group and ends the view. NULL is ignored. */
void consistent_snapshot_free(struct consistent_snapshot *consistent);

#endif
