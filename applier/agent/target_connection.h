/* An agent's connection to the target: when it is made, and when it is let go.
 *
 * Under max_connections each connection holds one of the group's numbered locks. An agent that
 * finds none free says so with another lock, and the holders give theirs up between jobs; so too
 * few connections are shared in turn, and nobody waits for ever. */
#ifndef APPLIER_AGENT_TARGET_CONNECTION_H
#define APPLIER_AGENT_TARGET_CONNECTION_H

#include "applier/common/job.h"

struct target_connection;

struct target_connection *target_connection_new(struct agent_context *context);
void target_connection_free(struct target_connection *connection);

/* The connection, made now if need be; *is_new says which. Waiting for a free one ends at
 * connect_timeout_ms with ERROR_HELD. */
struct target *target_connection_get(struct target_connection *connection,
                                     const struct settings *settings, bool *is_new,
                                     struct error *err);

/* The connection has just carried transactions, which bookkeeping alone does not count as. */
void target_connection_note_use(struct target_connection *connection);

/* While it is kept, a transaction stays open between jobs, and tending leaves it alone. */
void target_connection_keep(struct target_connection *connection, bool keeps);

/* Between jobs: lets the connection go if the settings say so. Returns the monotonic time at which
 * to call again, or INT64_MAX. */
int64_t target_connection_tend(struct target_connection *connection,
                               const struct settings *settings);

void target_connection_drop(struct target_connection *connection);

/* target_cancel, if it is connected. The one call that is not for the agent's own thread. */
void target_connection_cancel(struct target_connection *connection);

#endif
