/* Group "bench": pgbench's four tables, small, on a queue each, between two PostgreSQL servers.
 * Every transaction adds one amount to all four, so their sums agree at any one LSN. */
#ifndef TESTS_SUPPORT_PGBENCH_H
#define TESTS_SUPPORT_PGBENCH_H

#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#define PGBENCH_QUEUE_COUNT 4

/* Queue NAME has table pgbench_NAME. */
extern const char *const pgbench_queues[PGBENCH_QUEUE_COUNT];

struct pgbench {
    struct pg_server *source_server;
    struct pg_server *target_server;
    const char *source; /* URLs. */
    const char *target;
    bool targets_sqlite;    /* If set, the target is the file DATABASE.db. */
    const char *brokers;    /* If set, queues are in Kafka topics named DATABASE.QUEUE. */
    struct process *writer; /* NULL unless it has been started. */
};

struct pgbench_sums {
    int64_t accounts;
    int64_t tellers;
    int64_t branches;
    int64_t history;
    int64_t history_rows;
};

/* Starts the servers. */
struct pgbench pgbench_new(void);

/* The file of a queue, whichever the control store is. */
const char *pgbench_store(const char *queue);

/* Fills a new database at the source, makes an empty one at the target, and declares the group.
 * Nothing is loaded or running yet. */
void pgbench_create(struct pgbench *bench, const char *database);

/* Starts pgbench, unless it is running: it ends when the source does. */
void pgbench_write(struct pgbench *bench);
void pgbench_stop_writing(struct pgbench *bench);

/* Waits until the source has committed this many more transactions. */
void pgbench_await_writes(struct pgbench *bench, int64_t count);

/* Waits until no load is due. */
void pgbench_await_loaded(void);

/* Read in one snapshot. */
struct pgbench_sums pgbench_sums(const char *url);
void pgbench_assert_balanced(const char *url);

/* Until the target has a transaction that the source has yet to commit. No read may be torn. */
void pgbench_await_progress(const struct pgbench *bench);

/* Stops writing, waits for the running group to catch up, and compares every table. */
void pgbench_assert_equal(struct pgbench *bench);

#endif
