/* A seeded source of any length, which knows what each table must hold after each transaction.
 *
 * Transaction n has LSN n, and marks every row that it writes with n. It updates `accounts`,
 * usually `branches`, and inserts into `history`, which has no key and gets twin rows. Some
 * transactions are too long for one frame. The random numbers are the scene's. */
#ifndef TESTS_SUPPORT_LEDGER_H
#define TESTS_SUPPORT_LEDGER_H

#include "base/lsn.h"

#include <stdbool.h>

enum ledger_table {
    LEDGER_ACCOUNTS,
    LEDGER_BRANCHES,
    LEDGER_HISTORY,
    LEDGER_TABLES,
};

struct ledger;

const char *ledger_table_name(enum ledger_table table);

/* Creates the tables in `target`, which must outlive the ledger. */
struct ledger *ledger_new(const char *target);
void ledger_free(struct ledger *ledger);

/* Names another database to look at, which has the same tables. */
void ledger_set_target(struct ledger *ledger, const char *target);

/* Makes one in this many of the transactions to come long, instead of one in 100. */
void ledger_set_long_share(struct ledger *ledger, int one_in);

/* Commits the transactions above `after`, up to and including `through`, at a database that
 * ledger_new has set up. The SQL in `first` runs before them on the same connection. */
void ledger_commit(struct ledger *ledger, const char *url, const char *first, lsn_t after,
                   lsn_t through);

/* Input for `put`: the transactions above `after`, up to and including `through`. Free it. */
char *ledger_input(struct ledger *ledger, lsn_t after, lsn_t through);

/* The newest transaction that the target's table shows. */
lsn_t ledger_position(const struct ledger *ledger, enum ledger_table table);

/* The newest transaction up to `lsn` that changes the table. */
lsn_t ledger_last_change(const struct ledger *ledger, enum ledger_table table, lsn_t lsn);

/* Fails the test unless the table is, row for row, as the source had it after some transaction.
 * Returns that transaction. Appliers may be running. */
lsn_t ledger_assert_whole(const struct ledger *ledger, enum ledger_table table);

/* For a target that takes transactions out of order: fails the test unless `history` has all the
 * rows of each transaction, once, or none of them. */
void ledger_assert_atomic(const struct ledger *ledger);

/* Whether every table is as the source had it at `lsn`. */
bool ledger_is_at(const struct ledger *ledger, lsn_t lsn);

/* Fails the test unless every table is as the source had it at `lsn`. */
void ledger_assert_at(const struct ledger *ledger, lsn_t lsn);

#endif
