/* Taking Lockstep's own tables out of a database that is no longer a target. */
#ifndef TARGETS_UNINSTALL_H
#define TARGETS_UNINSTALL_H

#include "targets/target.h"

/* Does nothing while any group has progress there, or a control store shares the schema. Afterwards
 * the connection can only be freed. */
bool target_uninstall(struct target *target, struct error *err);

#endif
