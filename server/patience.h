/* Hangs up on clients that are too slow. An idle timeout alone would let one that sends a byte now
 * and then keep its thread for ever. Safe from any thread. */
#ifndef SERVER_PATIENCE_H
#define SERVER_PATIENCE_H

#include "base/error.h"

#include <stdint.h>

struct patience;
struct patience_timer;

struct patience *patience_start(struct error *err);

/* After every timer has been removed. NULL is ignored. */
void patience_stop(struct patience *patience);

/* The socket is shut down within a second of the timer's deadline, and must stay open until the
 * timer is removed. It starts with none. */
struct patience_timer *patience_add(struct patience *patience, int socket);
void patience_remove(struct patience *patience, struct patience_timer *timer);

/* Monotonic; INT64_MAX for none. */
void patience_set(struct patience_timer *timer, int64_t deadline_us);

#endif
