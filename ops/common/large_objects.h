/* Copies a PostgreSQL source's large objects, which its log does not carry. */
#ifndef OPS_COMMON_LARGE_OBJECTS_H
#define OPS_COMMON_LARGE_OBJECTS_H

#include "coordinator/store/group_state.h"
#include "sources/source.h"

struct large_objects_options {
    int timeout_ms;
    bool compare_anyway; /* Even if the source shows no change since the last copy. */
    bool replace;        /* Even those that the target had before the first copy. */
    bool is_switchover;  /* The caller holds ROLE_FAILOVER. */
    bool is_quiet;       /* The source takes no writes, so the copy is true at the group's LSN. */
};

/* Does nothing unless both ends are PostgreSQL. Killed part way, it leaves the group marked. */
bool large_objects_copy(struct control *control, const struct group_state *group,
                        struct source *source, const struct large_objects_options *options,
                        struct error *err);

/* Notes that the group's target has them as its source does now. */
bool large_objects_trust(struct control *control, const char *group, struct source *source,
                         struct error *err);

/* Whether capture has seen them change since their copy, in a group whose schema changes are
 * logged: a load of such a group finds no table that it was not told to copy. Asks only the control
 * store. */
bool large_objects_are_due(struct control *control, const struct group_state *group, bool *is_due,
                           struct error *err);

#endif
