/* A queue on another host, read by asking its applier through the control store.
 *
 * The handle serves only queue_info, queue_read and queue_free. A read waits for its frame, so ask
 * only for those that are published. If no answer comes, that call and every later one is
 * ERROR_UNAVAILABLE. It holds one answer in memory, and has the next one sent meanwhile. */
#ifndef COORDINATOR_FORWARDED_QUEUE_H
#define COORDINATOR_FORWARDED_QUEUE_H

#include "coordinator/store/control.h"
#include "queue/queue.h"

/* Borrows `control` and `name`. */
struct queue *forwarded_queue_open(struct control *control, const char *name, int timeout_ms);

/* The same for another thread, on a connection of its own. */
struct queue *forwarded_queue_connect(const struct control *control, const char *name,
                                      int timeout_ms, struct error *err);

#endif
