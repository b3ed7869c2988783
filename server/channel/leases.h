/* The leases that `serve` has granted. Safe from any thread.
 *
 * A lease lasts while its owner is heard from, by this machine's monotonic clock alone. It never
 * ends under a request, so whatever a request writes is written under the lock. */
#ifndef SERVER_CHANNEL_LEASES_H
#define SERVER_CHANNEL_LEASES_H

#include "server/channel/lease.h"

struct leases;

/* `control_url` outlives the table. */
struct leases *leases_start(const char *control_url, struct error *err);

/* Ends every lease. No request may be under way. NULL is ignored. */
void leases_stop(struct leases *leases);

/* The ticket's lease, until leases_leave: a new one if `is_new`, else the one it had, taken up
 * again if need be. Where another owner has it, this waits to see whether that one is alive. If so
 * it is ERROR_HELD for a new lease, and ERROR_FENCED for an old one. */
struct lease *leases_enter(struct leases *leases, const struct ticket *ticket, bool is_new,
                           const struct caller *caller, struct refusal *refusal);

/* With `is_lost`, the lease ends as soon as no request uses it. */
void leases_leave(struct leases *leases, struct lease *lease, bool is_lost);

/* Ends the ticket's lease, if it still has one. */
void leases_release(struct leases *leases, const struct ticket *ticket);

#endif
