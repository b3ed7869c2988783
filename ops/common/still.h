/* A still: a view of a group's target in which its tables are as the source had them at exactly one
 * LSN. The group is held only while the view is taken, or for as long as the caller wants.
 *
 * At whichever LSN is quickest:  still_freeze, still_settle at still_floor, still_release.
 * At an LSN of the source:       still_freeze, take a snapshot of the source, still_settle at its
 *                                LSN, and still_release at once or after writing to the target.
 *
 * A point that cannot be reached is ERROR_INCONSISTENT, and one that is not reached in time
 * ERROR_TIMEOUT; both name the queue and what to do. A stop request (base/stop.h) ends any wait.
 * Whenever the process dies, the hold ends with it. */
#ifndef OPS_COMMON_STILL_H
#define OPS_COMMON_STILL_H

#include "coordinator/store/view.h"
#include "targets/reading.h"

struct still;

/* Waits for its turn behind other holds, and returns once nothing more is being applied. `purpose`
 * is a command's name, for status. `timeout_ms` is for this call, and again for still_settle. A
 * group that has failed over is taken at its point; one that needs a load is refused. */
struct still *still_freeze(struct control *control, const char *group, const char *purpose,
                           int timeout_ms, struct error *err);

/* The lowest LSN at which it can settle; LSN_NONE if nothing was ever applied. */
lsn_t still_floor(const struct still *still);

/* Makes still_settle go on without a queue that a transaction has stopped, once that queue has
 * received the LSN and nothing else holds it back. Its tables are then of no one LSN in the view.
 */
void still_pass_stopped(struct still *still);

/* After still_settle: whether that became of this queue of still_group. */
bool still_has_passed(const struct still *still, const struct queue_view *queue);

/* Lets every queue apply through `lsn` and no further, waits for that, opens the view, and checks
 * every queue's progress inside it. Call it once. The group stays held at `lsn`. */
bool still_settle(struct still *still, lsn_t lsn, struct error *err);

/* Lets the group go on. The view stays as it is. Repeating it does nothing. */
void still_release(struct still *still);

/* After still_settle: a read-only connection that is inside the view (targets/reading.h). */
struct target *still_target(const struct still *still);

/* The group as it was when last looked at; valid until still_settle or still_free. */
const struct group_view *still_group(const struct still *still);

/* After still_settle: why the view may differ from the source all the same, as a sentence that
 * names the queue or group; NULL if the group has not diverged. */
const char *still_diverged(const struct still *still);

/* Releases the group and ends the view. NULL is ignored. */
void still_free(struct still *still);

#endif
