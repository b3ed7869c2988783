/* Gives the scheduler the transactions of one or more queues, in LSN order.
 *
 * Invariant: a transaction is added only once every queue has been read through its LSN, so all of
 * its parts are added together. It reads on in the queue that is furthest behind, so each of the
 * others has at most one frame or span waiting. */
#ifndef APPLIER_READ_MERGER_H
#define APPLIER_READ_MERGER_H

#include "applier/read/batch_reader.h"
#include "applier/schedule/scheduler.h"

struct merge_input {
    struct batch_reader *reader;
    /* For batch_reader_can_read. It is lowered if the queue turns out to end sooner. */
    lsn_t sound_lsn;
    size_t memory_limit;
};

/* The caller owns all of it. The inputs are in the order of the scheduler's queues. */
struct merger {
    struct scheduler *scheduler;
    struct merge_input *inputs;
    size_t count;
};

/* Adds a bounded amount, while the scheduler wants more under `rules` and memory allows. On
 * failure, *failed is the input that could not be read. */
bool merger_advance(struct merger *merger, const struct schedule_rules *rules, size_t *failed,
                    struct error *err);

/* Whether merger_advance would do anything. */
bool merger_has_more(struct merger *merger, const struct schedule_rules *rules);

/* A queue's oldest transaction that is read and not applied, or NULL. */
const struct work *merger_oldest(struct merger *merger, size_t queue);

#endif
