/* Chooses the transactions of one batch. No I/O.
 *
 * Invariant: whatever a picked transaction waits for is done, or is picked before it. The parts
 * that several queues have of one transaction are picked together. */
#ifndef APPLIER_SCHEDULE_PICKER_H
#define APPLIER_SCHEDULE_PICKER_H

#include "applier/schedule/window.h"

/* Transactions that have failed go in batches of their own, by table, and smaller each time, so
 * that what is blocked is parted from what only shared its batch. Those that have failed least go
 * first, or a few that stay blocked could keep the rest from ever being tried. */
enum retry_policy {
    RETRIES_NONE,
    RETRIES_IN_TURN, /* Among other work, in source order. */
    RETRIES_LAST,    /* Only if there is no other work. */
};

struct pick_rules {
    lsn_t limit;
    int64_t now_us;
    size_t size; /* The most transactions. */

    bool in_order; /* An unbroken run from the oldest; then the rest does not matter. */

    uint64_t from; /* With `in_order`: what lies before this is in open rounds. */

    uint64_t full_tables; /* These have all the agents that they may have. */
    bool by_table;        /* Do not tie transactions of other tables to a table that may block. */
    enum retry_policy retries;
};

/* What is known from earlier picks. Start from {0} whenever a batch ends or the rules loosen. */
struct pick_memo {
    uint64_t from;  /* Nothing before this can be picked... */
    int64_t due_us; /* ...until then; 0 for no such time. */
};

/* Marks entries ENTRY_PICKED and lists them in `batch`, with only `ordinal` filled in. Each gets
 * the `ready_us` of those that it follows in the batch, if that is later than its own. */
void picker_pick(struct window *window, const struct pick_rules *rules, struct pick_memo *memo,
                 struct batch *batch);

#endif
