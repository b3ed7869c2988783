/* The simulated queue stores. They hold real frames. */
#ifndef TESTS_SIM_QUEUES_H
#define TESTS_SIM_QUEUES_H

#include "tests/sim/sim.h"

/* Empties them all. */
void queues_reset(void);

/* The queue has durably held everything up to this LSN, whatever became of it since. */
lsn_t queues_received_lsn(int queue);

void queues_lose(int queue);

/* Spoils one of the frames that it keeps, if there is one. */
void queues_damage(int queue);

/* Brings back the frames whose dropping was not flushed. */
void queues_lose_power(void);

/* Drops every frame, and makes the queue end at `lsn`. */
void queues_purge(int queue, lsn_t lsn, int64_t time_us);

#endif
