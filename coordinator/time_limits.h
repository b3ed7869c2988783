/* Moves the two limits that source time sets: the end of step mode's round, and how far a group is
 * cleared to go while `applyupto` is a time. Any applier does it for all; the gate decides when.
 *
 * Each limit is one stored LSN, replaced only by someone who saw the one before, so every queue
 * uses the same, whoever is killed and whenever. */
#ifndef COORDINATOR_TIME_LIMITS_H
#define COORDINATOR_TIME_LIMITS_H

#include "coordinator/store/group_state.h"

struct time_limits;

/* For the applier of `queue`. Borrows both. */
struct time_limits *time_limits_new(struct control *control, const char *queue);
void time_limits_free(struct time_limits *time_limits);

/* Does a bounded amount of whatever is due, which is usually nothing and then costs no I/O. If
 * *moved, the group state is out of date and more may be due. */
bool time_limits_advance(struct time_limits *time_limits, const struct group_state *group,
                         bool *moved, struct error *err);

#endif
