#ifndef TESTS_SUPPORT_FREEZE_H
#define TESTS_SUPPORT_FREEZE_H

#include <sys/types.h>

/* Stops a process, until SIGCONT, at a moment when it is not writing to the scene's lockstep.db or
 * to a queue beside it. Frozen inside such a write, it would keep the file from everyone else. */
void freeze(pid_t pid);

#endif
