/* Moves the two limits that source time sets: the end of step mode's round, and how far a group is
 * cleared to go while `applyupto` is a time. Any applier does it for all; the gate decides when.
 *
 * Each limit is one stored LSN, replaced only by someone who saw the one before, so every queue
 * uses the same, whoever is killed and whenever. */
#ifndef COORDINATOR_PACE_H
#define COORDINATOR_PACE_H

#include "coordinator/store/view.h"

struct pace;

/* For the applier of `queue`. Borrows both. */
struct pace *pace_new(struct control *control, const char *queue);
void pace_free(struct pace *pace);

/* Does a bounded amount of whatever is due, which is usually nothing and then costs no I/O. If
 * *moved, the view is out of date and more may be due. */
bool pace_advance(struct pace *pace, const struct group_view *view, bool *moved, struct error *err);

#endif
