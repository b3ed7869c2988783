/* Appends frames to one queue from a thread of its own, so that queues are flushed in parallel and
 * the source is read meanwhile. Whatever is pending goes into one durable append.
 *
 * The first failure is kept: later frames are dropped, and every check reports it. One thread calls
 * these functions. */
#ifndef CAPTURE_FEED_H
#define CAPTURE_FEED_H

#include "queue/queue.h"

struct feed;

/* Takes `queue`, even when it fails. Its writer is claimed and it is complete through `lsn`. */
struct feed *feed_start(struct queue *queue, lsn_t lsn, struct error *err);

/* Waits for the append under way, and drops the frames behind it. */
void feed_free(struct feed *feed);

/* Takes the frame. Waits while a few megabytes are pending. */
void feed_push(struct feed *feed, struct frame *frame);

/* False if an append has failed. Does not wait. */
bool feed_check(struct feed *feed, struct error *err);

/* Waits until every frame pushed is durable. */
bool feed_drain(struct feed *feed, struct error *err);

/* Drains, then asks the queue. */
bool feed_info(struct feed *feed, struct queue_info *info, struct error *err);

/* The queue durably holds everything up to this LSN. Does not wait. */
lsn_t feed_durable_lsn(struct feed *feed);

#endif
