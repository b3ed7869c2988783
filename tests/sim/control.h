/* The simulated control store. */
#ifndef TESTS_SIM_CONTROL_H
#define TESTS_SIM_CONTROL_H

#include "coordinator/rules/gate.h"
#include "coordinator/store/group_state.h"
#include "tests/sim/kernel.h"

#define TOPICS 3

struct posting {
    int64_t generation;
    lsn_t after;
    int64_t until_us;
    struct gate_time_bound time_bound;
};

struct stored {
    struct group_state group; /* Its `queues` is set only in a copy that has been read. */
    struct queue_state queues[MOST_QUEUES];
    struct posting postings[MOST_QUEUES][TOPICS];
    bool forced;
    bool has_leases;
    bool is_spread;     /* Each applier is on a host where only its own queue can be opened. */
    bool has_namesakes; /* There, the path of another queue holds a file with other frames. */
};

/* What the store holds now. Change it only inside a write. */
extern struct stored stored;

void control_reset(size_t queue_count);

/* Undoes the writes that were not flushed. */
void control_lose_power(void);

/* False if it had none. */
bool control_release_locks(const struct process *process);

/* The index of a queue; -1 for the group. */
int control_index(const char *name);

/* Like kernel_call, but a process whose lease has lapsed gets nowhere. */
bool control_call(struct error *err);

/* A write. Nobody else runs between the two. */
bool control_write_begin(enum sql_access access, struct error *err);
bool control_write_end(bool ok, bool wake, struct error *err);

#endif
