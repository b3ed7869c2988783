/* Finding out, without changing anything, whether a target can take a group's changes. */
#ifndef TARGETS_CHECK_H
#define TARGETS_CHECK_H

#include "db/checklist.h"
#include "message/definition.h"
#include "targets/target.h"

struct target_demands {
    const struct url *source; /* NULL if there is none. */
    const struct definitions *tables;
    const bool *due; /* For each table: a load is to copy it, and will create it if need be. */
    bool replays;    /* Schema changes are to be replayed. */
};

/* Adds the connection, the rights, and each missing table or column. */
void target_check(const struct url *url, const struct target_options *options,
                  const struct target_demands *demands, struct checklist *list);

/* The same in two steps, for a caller that has more to ask the target. The first gives NULL if
 * there is nothing more to check. */
struct target *target_check_open(const struct url *url, const struct target_options *options,
                                 const struct target_demands *demands, struct checklist *list);
void target_check_demands(struct target *target, const struct target_demands *demands,
                          struct checklist *list);

/* Whether a target may be at `url`. It need not exist; if it does, it must not be a store of ours.
 */
bool target_check_location(const struct url *url, struct error *err);

#endif
