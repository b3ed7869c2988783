/* The source's history, and the producers that feed it to the queues. */
#ifndef TESTS_SIM_SOURCE_H
#define TESTS_SIM_SOURCE_H

#include "message/change.h"
#include "tests/sim/sim.h"

#define MOST_TRANSACTIONS 16
#define MOST_CHANGES (3 * MOST_TRANSACTIONS)
#define ROWS 4 /* For each queue. Row 0 stands for a whole table without a key. */

/* Each change sets its row's one value to its own index, so a target can tell which it is given. */
struct planned_change {
    int transaction;
    int queue;
    int home; /* The queue that had its table at the start. */
    int row;
    bool is_ddl; /* It is a schema change instead, which makes its transaction a barrier. */
};

struct history {
    int64_t time_us[MOST_TRANSACTIONS];
    int transaction_count;
    struct planned_change changes[MOST_CHANGES];
    int change_count;
    /* The table with a key goes from one queue to another above this LSN; LSN_MAX if none does. */
    lsn_t move_lsn;
    int move_from;
    int move_to;
};

extern struct history history;

void source_reset(void);

/* Transactions lie ten apart, so that a limit or a heartbeat can fall between two. */
static inline lsn_t source_lsn(int transaction)
{
    return (lsn_t)(transaction + 1) * 10;
}

bool source_is_barrier(int transaction);

/* The index of the planned change that this one is. */
int source_change_id(const struct change *change);

/* A process's main: feeds its queue, from a point at or before the queue's end. */
void source_produce(void);

#endif
