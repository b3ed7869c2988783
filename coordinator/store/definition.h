/* The part of a group state that changes only with the group's generation. For group_state.c alone.
 */
#ifndef COORDINATOR_STORE_DEFINITION_H
#define COORDINATOR_STORE_DEFINITION_H

#include "base/arena.h"
#include "coordinator/rules/group_state.h"
#include "coordinator/store/control.h"

/* Fills a zeroed group state with all but what mcgsync holds, allocating from `arena`. The
 * generation is read first, and `hold` is as stored. It takes several statements, which are of one
 * moment only if the generation is found unchanged after them. */
bool definition_read(struct control *control, const char *name, struct arena *arena,
                     struct group_state *group, struct error *err);

#endif
