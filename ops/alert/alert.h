/* Sends alerts from a thread of its own, with its own connection to the control store, so that
 * nothing it waits for holds up its process. Any number of processes may have one: a lock picks the
 * one that watches each group, and another takes over when that ends. */
#ifndef OPS_ALERT_ALERT_H
#define OPS_ALERT_ALERT_H

#include "coordinator/store/group_state.h"

struct alerter;

/* It has no thread yet. `control_url` is for control_open, and must outlive it. */
struct alerter *alerter_new(const char *control_url);

/* Starts watching the group, the first time that it has an alert_url. */
void alerter_follow(struct alerter *alerter, const struct group_state *group);

/* Instead: starts watching every group that has one, now or later. */
void alerter_follow_all(struct alerter *alerter);

/* Abandons a send in progress; its message stays stored. */
void alerter_free(struct alerter *alerter);

#endif
