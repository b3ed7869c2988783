/* The bytes with which an applier answers a leader that cannot open its queue, as
 * docs/internals/formats.md gives them. No I/O. */
#ifndef COORDINATOR_FORWARD_ANSWER_H
#define COORDINATOR_FORWARD_ANSWER_H

#include "base/buf.h"
#include "message/wire.h"
#include "queue/queue.h"

/* An answer is a start and then the queue's info or frames; or else just a fault. */
void forward_answer_start(struct buf *answer);
void forward_answer_add_info(struct buf *answer, const struct queue_info *info);
void forward_answer_add_frame(struct buf *answer, const char *bytes, size_t size);
void forward_answer_set_fault(struct buf *answer, const struct error *fault);

/* Steps over the start. A fault is ERROR_UNAVAILABLE, unless it is damage to the queue. */
bool forward_answer_open(struct wire *in, struct error *err);
bool forward_answer_take_info(struct wire *in, struct queue_info *info, struct error *err);

/* If it is cut short, *size is 0 and nothing is left to take. */
const char *forward_answer_take_frame(struct wire *in, size_t *size);

#endif
