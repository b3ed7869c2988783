/* A seeded stream that is hard to apply out of order: hot keys, unique values that change hands,
 * chains of key changes, truncates, twins in a table without a key, partial rows, and transactions
 * of many keys and tables. Each transaction is written twice, as input for `put` and as plain SQL.
 *
 * Transaction i, from 1, has LSN i. Every WORKLOAD_PIN_EVERY-th only sets row 0 of table pins to
 * its LSN, and the next only inserts its own LSN there, so a lock on that row makes a gap. */
#ifndef TESTS_SUPPORT_WORKLOAD_H
#define TESTS_SUPPORT_WORKLOAD_H

#define WORKLOAD_SIZE 1200
#define WORKLOAD_PIN_EVERY 100

/* Its tables, in two lists, and a view of all their rows. */
#define WORKLOAD_QUEUES "pins,hot,wide,swaps,bare", "named,other"
#define WORKLOAD_VIEW "everything"

void workload_generate(void);
void workload_create_tables(const char *url);

/* Of the transactions above `after`, up to `through`. */
const char *workload_input(int after, int through);
const char *workload_sql(int after, int through);

#endif
