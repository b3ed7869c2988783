/* Opens the stores that a view names. Errors say which group or queue they concern. */
#ifndef COORDINATOR_STORES_H
#define COORDINATOR_STORES_H

#include "coordinator/view.h"
#include "queue/queue.h"
#include "target/target.h"

struct queue *stores_open_queue(const struct control *control, const struct group_view *view,
                                const struct queue_view *queue, int timeout_ms, struct error *err);

/* Opens the queue just long enough to ask where it stands. */
bool stores_queue_info(const struct control *control, const struct group_view *view,
                       const struct queue_view *queue, int timeout_ms, struct queue_info *info,
                       struct error *err);

struct target *stores_open_target(const struct control *control, const struct group_view *view,
                                  bool read_only, int timeout_ms, struct error *err);

#endif
