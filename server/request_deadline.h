/* Hangs up on clients that are too slow. An idle timeout alone would let one that sends a byte now
 * and then keep its thread for ever. Safe from any thread. */
#ifndef SERVER_REQUEST_DEADLINE_H
#define SERVER_REQUEST_DEADLINE_H

#include "base/error.h"

#include <stdint.h>

struct request_deadline;
struct request_deadline_timer;

struct request_deadline *request_deadline_start(struct error *err);

/* After every timer has been removed. NULL is ignored. */
void request_deadline_stop(struct request_deadline *deadlines);

/* The socket is shut down within a second of the timer's deadline, and must stay open until the
 * timer is removed. It starts with none. */
struct request_deadline_timer *request_deadline_add(struct request_deadline *deadlines, int socket);
void request_deadline_remove(struct request_deadline *deadlines,
                             struct request_deadline_timer *timer);

/* Monotonic; INT64_MAX for none. */
void request_deadline_set(struct request_deadline_timer *timer, int64_t deadline_us);

#endif
