/* The second of an applier's two cursors. It follows read-ahead, turns frames into work for the
 * scheduler, and drops them from the queue once the target has them durably. */
#ifndef APPLIER_READ_BATCH_READER_H
#define APPLIER_READ_BATCH_READER_H

#include "applier/read/read_ahead.h"
#include "applier/schedule/scheduler.h"

struct batch_reader;

/* Borrows all four. `start_lsn` is where the queue joined its group. */
struct batch_reader *batch_reader_new(struct queue *queue, struct read_ahead *read_ahead,
                                      struct table_set *tables, struct scheduler *scheduler,
                                      lsn_t start_lsn);
void batch_reader_free(struct batch_reader *reader);

/* Feeds a bounded amount, while the scheduler wants more under `rules` and memory allows. A failure
 * is final: start again from the queue. */
bool batch_reader_advance(struct batch_reader *reader, const struct schedule_rules *rules,
                          size_t memory_limit, struct error *err);

/* Whether batch_reader_advance would do anything. */
bool batch_reader_has_more(const struct batch_reader *reader, const struct schedule_rules *rules,
                           size_t memory_limit);

/* Bytes held for work that is not finished. */
size_t batch_reader_memory(const struct batch_reader *reader);

/* The target's watermark has reached `lsn`: frees the memory of the work at or below it. */
void batch_reader_release(struct batch_reader *reader, lsn_t lsn);

/* Whether released frames are still in the queue. */
bool batch_reader_can_drop(const struct batch_reader *reader);

/* Drops some of them. */
bool batch_reader_drop(struct batch_reader *reader, struct error *err);

#endif
