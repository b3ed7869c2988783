/* Keeps a remote producer's leases alive from a thread of its own, so that they outlast whatever
 * the producer blocks on and end with the process. Each renewal also carries acknowledgements and
 * releases there, and brings back whether the group has changed. Safe from any thread. */
#ifndef CHANNEL_LEASE_RENEWER_H
#define CHANNEL_LEASE_RENEWER_H

#include "channel/client.h"
#include "coordinator/store/group_state.h"

struct lease_renewer;
struct lease_renewer_lease;

/* `client` outlives the renewer. */
struct lease_renewer *lease_renewer_start(struct client *client, struct error *err);

/* Tries once to tell of the leases that were released. NULL is ignored. */
void lease_renewer_stop(struct lease_renewer *renewer);

struct lease_renewer_lease *lease_renewer_take(struct lease_renewer *renewer,
                                               enum control_role role, const char *name,
                                               struct error *err);

/* Does not wait. If the word never arrives, the lease lapses. */
void lease_renewer_release(struct lease_renewer *renewer, struct lease_renewer_lease *lease);

/* NULL if no such lease is held. */
struct lease_renewer_lease *lease_renewer_find(struct lease_renewer *renewer,
                                               enum control_role role, const char *name);

/* A new reference, or ERROR_FENCED. `lease` is a struct lease_renewer_lease. */
json_t *lease_renewer_ticket(void *lease, struct error *err);

/* The producer goes by this group state's routes from now on, and perhaps acknowledges its
 * generation. */
void lease_renewer_adopt(struct lease_renewer_lease *lease, const struct group_state *group,
                         bool acknowledges);

/* Asks about this group from now on. The descriptor is readable when the answer has changed, until
 * lease_renewer_news. */
int lease_renewer_watch(struct lease_renewer *renewer, const char *group);

/* Whether the last answer is newer than `group`. Fails if the last renewal did, and with
 * ERROR_FENCED while a lease that is held has gone to another producer. */
bool lease_renewer_news(struct lease_renewer *renewer, const struct group_state *group,
                        bool *is_outdated, struct error *err);

#endif
