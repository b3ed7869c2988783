/* Keeps a remote producer's leases alive from a thread of its own, so that they outlast whatever
 * the producer blocks on and end with the process. Each renewal also carries acknowledgements and
 * releases there, and brings back whether the group has changed. Safe from any thread. */
#ifndef CHANNEL_KEEPER_H
#define CHANNEL_KEEPER_H

#include "channel/client.h"
#include "coordinator/store/view.h"

struct keeper;
struct keeper_lease;

/* `client` outlives the keeper. */
struct keeper *keeper_start(struct client *client, struct error *err);

/* Tries once to tell of the leases that were released. NULL is ignored. */
void keeper_stop(struct keeper *keeper);

struct keeper_lease *keeper_take(struct keeper *keeper, enum control_role role, const char *name,
                                 struct error *err);

/* Does not wait. If the word never arrives, the lease lapses. */
void keeper_release(struct keeper *keeper, struct keeper_lease *lease);

/* NULL if no such lease is held. */
struct keeper_lease *keeper_find(struct keeper *keeper, enum control_role role, const char *name);

/* A new reference, or ERROR_FENCED. `lease` is a struct keeper_lease. */
json_t *keeper_ticket(void *lease, struct error *err);

/* The producer goes by this view's routes from now on, and perhaps acknowledges its generation. */
void keeper_adopt(struct keeper_lease *lease, const struct group_view *view, bool acknowledges);

/* Asks about this group from now on. The descriptor is readable when the answer has changed, until
 * keeper_news. */
int keeper_watch(struct keeper *keeper, const char *group);

/* Whether the last answer is newer than `view`. Fails if the last renewal did, and with
 * ERROR_FENCED while a lease that is held has gone to another producer. */
bool keeper_news(struct keeper *keeper, const struct group_view *view, bool *is_outdated,
                 struct error *err);

#endif
