/* The simulated control store. */
#ifndef TESTS_SIM_CONTROL_H
#define TESTS_SIM_CONTROL_H

#include "coordinator/view.h"
#include "tests/sim/kernel.h"

struct stored {
    struct group_view group; /* Its `queues` is set only in a copy that has been read. */
    struct queue_view queues[MOST_QUEUES];
    bool forced;
};

/* What the store holds now. Change it only inside a write. */
extern struct stored stored;

void control_reset(size_t queue_count);

/* Undoes the writes that were not flushed. */
void control_lose_power(void);

void control_release_locks(const struct process *process);

/* The index of a queue; -1 for the group. */
int control_index(const char *name);

/* A write. Nobody else runs between the two. */
bool control_write_begin(enum sql_access access, struct error *err);
bool control_write_end(bool ok, bool wake, struct error *err);

#endif
