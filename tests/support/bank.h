/* The bank: every transaction adds one amount to an account, a teller and a branch, and writes it
 * to the history, so four sums are equal exactly when the target holds whole transactions.
 *
 * Group "bank" applies to BANK_TARGET through the queues accounts, tellers (tellers and branches)
 * and history, with the control store lockstep.db in the scene. */
#ifndef TESTS_SUPPORT_BANK_H
#define TESTS_SUPPORT_BANK_H

#include "base/lsn.h"
#include "tests/support/process.h"

#define BANK_TARGET "target.db"
#define BANK_QUEUE_COUNT 3

extern const char *const bank_queues[BANK_QUEUE_COUNT];

/* Makes the target, the group and its queues. `settings` is ARGV("KEY=VALUE", ...) or NULL. */
void bank_create(const char *const *settings);

/* Runs apply --once on the three queues until nothing more can move. */
void bank_apply_all(void);

struct bank_sums {
    int64_t accounts;
    int64_t tellers;
    int64_t branches;
    int64_t history;
    int64_t history_rows;
};

/* One consistent read of the target. */
struct bank_sums bank_sums(void);
bool bank_is_balanced(struct bank_sums sums);
void bank_assert_balanced(void);

/* Generated transactions, numbered from 1. The first also inserts every account, teller and branch.
 * Each has a part on all three queues, and an amount above zero. */
struct bank_stream;

/* Draws on scene_random, so call scene_seed first. It lives as long as the test. */
const struct bank_stream *bank_generate(size_t count);

/* Enters a scene with that seed, creates the bank in it, and generates `count` transactions. */
const struct bank_stream *bank_enter(uint64_t seed, size_t count, const char *const *settings);

/* Transaction N commits at LSN 10 N. */
lsn_t bank_lsn(size_t number);

/* Transactions `first` to `last` inclusive, a line each, in Lockstep's input format. */
const char *bank_lines(const struct bank_stream *stream, size_t first, size_t last);

/* Enqueues those on a group or on one queue. */
void bank_put(const struct bank_stream *stream, const char *name, size_t first, size_t last);

/* What the source held at any LSN. */
struct bank_sums bank_expected(const struct bank_stream *stream, lsn_t lsn);

/* Fails unless the target holds just that. */
void bank_assert_at(const struct bank_stream *stream, lsn_t lsn);

/* Starts the three appliers in the background, in the order of bank_queues. */
void bank_start_appliers(struct process **appliers);

/* Waits until a queue's row of mcgsync meets an SQL condition. */
void bank_await(const char *queue, const char *condition);

#endif
