/* Keeps the target's record of its group in step with the control store, so that a failover needs
 * nothing but the target.
 *
 * Whoever changes the target's rows writes the record first: an applier after each claim, and a
 * load before it copies. Whoever learns something new refreshes it. */
#ifndef COORDINATOR_FAILOVER_RECORD_H
#define COORDINATOR_FAILOVER_RECORD_H

#include "coordinator/store/control.h"
#include "targets/target.h"

/* Makes the record, or brings it up to date. ERROR_HELD if the target is fenced. */
bool failover_record_write(struct control *control, struct target *target, const char *group,
                           struct error *err);

/* The same once the target has committed something that no queue holds, and before the control
 * store relies on that: see store/lost_rewrites.h. */
bool failover_record_count_rewrite(struct control *control, struct target *target,
                                   const char *group, struct error *err);

#define FAILOVER_RECORD_GONE_BACK "the target has gone back to before a repair or a load"

/* Whether it lacks one that was counted. The next write of the record marks the group diverged. */
bool failover_record_has_gone_back(struct control *control, struct target *target,
                                   const char *group, bool *has, struct error *err);

/* As failover_record_write, from an agent's thread, over a connection of its own to the control
 * store. */
bool failover_record_after_claim(const struct control *control, struct target *target,
                                 const char *group, struct error *err);

/* Opens the target briefly. One that has no record, or is fenced, is left alone. */
bool failover_record_refresh(struct control *control, const char *group, struct error *err);

/* The same for a command whose work is done, so that a failure is only a warning. */
void failover_record_report(struct control *control, const char *group);

/* Marks the group diverged if the record shows that the control store has lost commits, as the
 * calls above do too. Writes nothing to the target, and a failure is only a warning. */
void failover_record_check_control(struct control *control, const char *group);

/* Lifts the fence of `failover --target`. If that had begun to promote the target, the group has
 * diverged. */
bool failover_record_reopen(struct control *control, const char *group, struct error *err);

#endif
