/* An applier's side of forwarding: it answers a leader that cannot open its queue. */
#ifndef COORDINATOR_FORWARDER_H
#define COORDINATOR_FORWARDER_H

#include "coordinator/store/control.h"
#include "queue/queue.h"

/* In place of a sequence number, asks where the queue stands. */
#define FORWARD_INFO 0

/* Answers what can be answered with the frames below `unchecked_sequence`. A failure to read the
 * queue is an answer too, so `err` is the control store's. */
bool forwarder_serve(struct control *control, const char *name, struct queue *queue,
                     int64_t unchecked_sequence, struct error *err);

#endif
