/* A simulated disk for the SQLite files in one folder, as every lockstep process that starts from
 * now on sees it. The test's own connections pass it by. The random numbers are the scene's. */
#ifndef TESTS_SUPPORT_DISK_H
#define TESTS_SUPPORT_DISK_H

#include "tests/disk/plan.h"

/* Makes the folder. */
void disk_attach(const char *folder);

/* See `is_shared` in the plan. */
void disk_share(bool is_shared);

/* Plans a fault for `length` operations of one kind, after `spared` more of them. */
void disk_arm(enum disk_fault fault, enum disk_operation operation, long spared, long length);

/* Ends the fault, and tells whether any operation met it. */
bool disk_disarm(void);

/* Counts all that has been written as synced. For after the test has written, with nothing running.
 */
void disk_sync(void);

/* With nothing running: each file loses all, some or none of the blocks that were not synced.
 * Returns how many files that changed. */
int disk_lose_power(void);

/* The same, but files whose paths match `glob` lose them all, and the others none. */
int disk_lose_power_at(const char *glob);

#endif
