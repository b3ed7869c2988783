/* The one process that feeds a group's queues, or one of them: a router that follows the control
 * store.
 *
 * Changes to the group are taken up only between transactions and after a flush, so no transaction
 * is split by two sets of routes. While the control store cannot be read, the producer goes on as
 * it was; whoever wants a change waits for its acknowledgement. */
#ifndef CAPTURE_PRODUCER_H
#define CAPTURE_PRODUCER_H

#include "capture/router.h"
#include "capture/site_client.h"

struct producer;

/* `name` is a group or a queue. Another producer on one of its queues is ERROR_HELD. `standby`
 * must outlive the producer. */
struct producer *producer_open(struct site_client site, const char *name,
                               const struct router_options *options, struct error *err);

/* Drops whatever has not been flushed. */
void producer_free(struct producer *producer);

/* Before a transaction, the sink waits out a full queue or a hold. A stop request (base/stop.h)
 * makes it fail there, with producer_stopped true. */
struct change_sink producer_sink(struct producer *producer);

/* The input has a change at `lsn` that cannot be replicated. If any queue is past it, the group is
 * marked as diverged. */
bool producer_report_refusal(struct producer *producer, lsn_t lsn, const char *cause,
                             struct error *err);

/* From now on such a wait is ERROR_TIMEOUT once it has taken this long. */
void producer_limit_waits(struct producer *producer, int timeout_ms);

/* Returns once `fd` can be read. If it cannot be at once, first sends what is committed, and
 * follows the control store while it waits. A stop request makes it fail too. */
bool producer_await_input(struct producer *producer, int fd, struct error *err);

/* The same, but sends in any case, and also returns after `timeout_ms`. `fd` may be -1. */
bool producer_idle(struct producer *producer, int fd, int timeout_ms, struct error *err);

/* The group as it was last read. Any other call may invalidate it. */
const struct group_state *producer_group(const struct producer *producer);

/* Whether the last failure was only a stop request. */
bool producer_stopped(const struct producer *producer);

/* For aborting, flushing and asking. */
struct router *producer_router(struct producer *producer);

#endif
