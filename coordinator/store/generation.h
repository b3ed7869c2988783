/* A group's generation rises with every change that running processes must acknowledge. */
#ifndef COORDINATOR_STORE_GENERATION_H
#define COORDINATOR_STORE_GENERATION_H

#include "coordinator/store/control.h"

/* Inside a write on the group: raises its generation and returns it. Finish with a wake. */
bool generation_raise(struct control *control, const char *group, int64_t *generation,
                      struct error *err);

/* Ends such a write as control_finish does, with the raise and the wake. `generation` may be NULL.
 */
static inline bool generation_announce(struct control *control, const char *group, bool ok,
                                       int64_t *generation, struct error *err)
{
    int64_t unused = 0;
    ok = ok && generation_raise(control, group, generation != NULL ? generation : &unused, err);
    return control_finish(control, ok, true, err);
}

/* Waits until every running applier (ROLE_APPLIER) or producer (ROLE_PRODUCER) of the group has
 * taken up `generation`. One that starts later reads it before it acts. ERROR_TIMEOUT names the
 * queue. */
bool generation_await(struct control *control, const char *group, enum control_role role,
                      int64_t generation, int timeout_ms, struct error *err);

#endif
