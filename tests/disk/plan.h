/* What a test and its lockstep processes share about the simulated disk: a mapped file, which
 * $TEST_DISK names. tests/support/disk.h is the test's side, and vfs.c the processes'. */
#ifndef TESTS_DISK_PLAN_H
#define TESTS_DISK_PLAN_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>

#define DISK_VARIABLE "TEST_DISK"

/* FILE-synced holds what FILE held when it was last synced. */
#define DISK_SYNCED_SUFFIX "-synced"

enum disk_operation {
    DISK_READ,
    DISK_WRITE,
    DISK_SYNC,
};

enum disk_fault {
    DISK_SOUND,
    DISK_KILL,  /* The process dies before the operation. */
    DISK_FULL,  /* It fails for lack of space. */
    DISK_ERROR, /* It fails with an I/O error. */
};

struct disk_plan {
    char root[PATH_MAX]; /* The disk is the SQLite files below this folder. */

    /* As if another program had every database open, so that closing one does not sync it. */
    bool is_shared;

    /* Of all the processes' operations of one kind, `length` meet the fault, after `spared`. */
    enum disk_fault fault;
    enum disk_operation operation;
    long spared;
    long length;
    atomic_long count;
};

#endif
