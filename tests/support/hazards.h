/* What strikes the processes of a fault run. */
#ifndef TESTS_SUPPORT_HAZARDS_H
#define TESTS_SUPPORT_HAZARDS_H

#include "tests/support/fault_run.h"

#define CRASH_LOG "crashes"
#define CRASH_LOG_VARIABLE "TEST_CRASH_LOG"

/* Kills a process at each crash point that has killed none yet, often with a power loss after. */
struct hazard hazard_crashes(void);

/* Those points, each between two newlines. */
const char *hazard_points_reached(void);

/* At random reads, writes and syncs of the simulated disk. */
struct hazard hazard_power_loss(void);
struct hazard hazard_full_disk(void);
struct hazard hazard_io_errors(void);

/* How often a power loss has taken writes from a file. */
int hazard_files_set_back(void);

#endif
