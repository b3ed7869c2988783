/* Transfers between accounts from overlapping sessions, in PostgreSQL or MySQL.
 *
 * Each takes its number from the one row of `counter`, so numbers follow commit order, and the
 * source can say what every table held after any of them. Each updates two rows of `accounts`,
 * inserts into `transfers` and into the keyless `entries`, and replaces a row of `recent`. */
#ifndef TESTS_SUPPORT_TRANSFERS_H
#define TESTS_SUPPORT_TRANSFERS_H

#include "tests/support/process.h"

#include <stdint.h>

#define TRANSFERS_SESSIONS 2
#define TRANSFERS_LARGE 3000

struct transfers {
    bool is_mysql;
    int port;
    const char *database;
    struct process *sessions[TRANSFERS_SESSIONS];
};

/* Given the first three fields, makes the database and starts writing. Seed the scene first. */
void transfers_start(struct transfers *transfers);

/* Fails if a session has ended by itself. */
void transfers_stop(struct transfers *transfers);

/* Commits one more, with TRANSFERS_LARGE entries instead of two. */
void transfers_commit_large(const struct transfers *transfers);

/* How many the source has committed. */
int64_t transfers_count(const struct transfers *transfers);

/* Fails unless every table of the PostgreSQL database at `target` is as the source's was after one
 * and the same transfer, and returns its number. */
int64_t transfers_assert_past_state(const struct transfers *transfers, const char *target);

#endif
