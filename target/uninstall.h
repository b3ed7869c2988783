/* Taking Lockstep's own tables out of a database that is no longer a target. */
#ifndef TARGET_UNINSTALL_H
#define TARGET_UNINSTALL_H

#include "target/target.h"

/* Does nothing while any group has progress there, or a control store shares the schema. Afterwards
 * the connection can only be freed. */
bool target_uninstall(struct target *target, struct error *err);

#endif
