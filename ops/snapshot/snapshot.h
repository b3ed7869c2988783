/* Runs a command against a view of the target at exactly one source LSN. */
#ifndef OPS_SNAPSHOT_SNAPSHOT_H
#define OPS_SNAPSHOT_SNAPSHOT_H

#include "coordinator/store/control.h"

/* The group is released before anything is copied or the command starts. `timeout_ms` is as for
 * consistent_snapshot_freeze; `argv` and *code are as for user_command_run. */
bool snapshot_run(struct control *control, const char *group, int timeout_ms,
                  const char *const *argv, int *code, struct error *err);

#endif
