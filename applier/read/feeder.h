/* The second of an applier's two cursors. It follows read-ahead, turns frames into work for the
 * scheduler, and drops them from the queue once the target has them durably. */
#ifndef APPLIER_READ_FEEDER_H
#define APPLIER_READ_FEEDER_H

#include "applier/read/read_ahead.h"
#include "applier/schedule/scheduler.h"

struct feeder;

/* Borrows all four. `start_lsn` is where the queue joined its group. */
struct feeder *feeder_new(struct queue *queue, struct read_ahead *read_ahead,
                          struct table_set *tables, struct scheduler *scheduler, lsn_t start_lsn);
void feeder_free(struct feeder *feeder);

/* Feeds a bounded amount, while the scheduler wants more under `rules` and memory allows. A failure
 * is final: start again from the queue. */
bool feeder_advance(struct feeder *feeder, const struct schedule_rules *rules, size_t memory_limit,
                    struct error *err);

/* Whether feeder_advance would do anything. */
bool feeder_has_more(const struct feeder *feeder, const struct schedule_rules *rules,
                     size_t memory_limit);

/* Bytes held for work that is not finished. */
size_t feeder_memory(const struct feeder *feeder);

/* The target's watermark has reached `lsn`: frees the memory of the work at or below it. */
void feeder_release(struct feeder *feeder, lsn_t lsn);

/* Whether released frames are still in the queue. */
bool feeder_can_drop(const struct feeder *feeder);

/* Drops some of them. */
bool feeder_drop(struct feeder *feeder, struct error *err);

#endif
