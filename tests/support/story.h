/* Two lives of a group, which between them pass every durable step. Each begins and ends the fault
 * run, and checks after every command that what it acknowledged has lasted. */
#ifndef TESTS_SUPPORT_STORY_H
#define TESTS_SUPPORT_STORY_H

#include "tests/support/fault_run.h"

/* With no source: put, apply, a conflict, modify, uneven queues, failover, purge and reopen. */
void story_fed(struct fault_run *fault_run);

/* With one: load, capture for the group and for each queue, loading again, and failover. */
void story_captured(struct fault_run *fault_run);

#endif
