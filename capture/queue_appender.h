/* Appends frames to one queue from a thread of its own, so that queues are flushed in parallel and
 * the source is read meanwhile. Whatever is pending goes into one durable append.
 *
 * The first failure is kept: later frames are dropped, and every check reports it. One thread calls
 * these functions. */
#ifndef CAPTURE_QUEUE_APPENDER_H
#define CAPTURE_QUEUE_APPENDER_H

#include "queue/queue.h"

struct queue_appender;

/* Takes `queue`, even when it fails. Its writer is claimed and it is complete through `lsn`. */
struct queue_appender *queue_appender_start(struct queue *queue, lsn_t lsn, struct error *err);

/* Waits for the append under way, and drops the frames behind it. */
void queue_appender_free(struct queue_appender *appender);

/* Takes the frame. Waits while a few megabytes are pending. */
void queue_appender_push(struct queue_appender *appender, struct frame *frame);

/* False if an append has failed. Does not wait. */
bool queue_appender_check(struct queue_appender *appender, struct error *err);

/* Waits until every frame pushed is durable. */
bool queue_appender_drain(struct queue_appender *appender, struct error *err);

/* Drains, then asks the queue. */
bool queue_appender_info(struct queue_appender *appender, struct queue_info *info,
                         struct error *err);

/* The queue durably holds everything up to this LSN. Does not wait. */
lsn_t queue_appender_durable_lsn(struct queue_appender *appender);

#endif
