/* The second of a queue's two cursors. It follows read-ahead, and turns frames into work. */
#ifndef APPLIER_READ_BATCH_READER_H
#define APPLIER_READ_BATCH_READER_H

#include "applier/common/batch.h"
#include "applier/read/read_ahead.h"

struct batch_reader;

/* Borrows the pointers. `queue` goes into each work. `start_lsn` is where it joined its group. */
struct batch_reader *batch_reader_new(struct read_ahead *read_ahead, struct table_set *tables,
                                      size_t queue, lsn_t start_lsn);
void batch_reader_free(struct batch_reader *reader);

/* Whether there may be a frame to read and the memory to hold it. Beyond what read-ahead has
 * checked, it reads only until the queue is complete through `sound_lsn`. */
bool batch_reader_can_read(const struct batch_reader *reader, lsn_t sound_lsn, size_t memory_limit);

/* Reads one frame, of *size bytes: 0 at the end of the queue. A failure is final, unless the frame
 * was dropped. */
bool batch_reader_read(struct batch_reader *reader, size_t memory_limit, size_t *size,
                       struct error *err);

/* Passes over dropped frames, which must all be applied. `info` says where the queue begins now. */
void batch_reader_restart(struct batch_reader *reader, const struct queue_info *info);

/* Of the next frame. */
int64_t batch_reader_sequence(const struct batch_reader *reader);

/* Every transaction up to this LSN has been read. */
lsn_t batch_reader_through(const struct batch_reader *reader);

/* The oldest work that is read and not yet taken, or NULL. It is valid until the next read. */
const struct work *batch_reader_peek(const struct batch_reader *reader);
void batch_reader_take(struct batch_reader *reader);

/* Bytes held for work that is not finished. */
size_t batch_reader_memory(const struct batch_reader *reader);

/* The target's watermark has reached `lsn`: frees the work at or below it. */
void batch_reader_release(struct batch_reader *reader, lsn_t lsn);

#endif
