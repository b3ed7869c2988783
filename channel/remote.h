/* The standby site as a producer at another site sees it: `serve`, at the far end of a channel.
 *
 * Its locks are leases that `serve` holds for it. After a break it takes them up again, unless
 * another producer has come or the group's routes have changed meanwhile. */
#ifndef CHANNEL_REMOTE_H
#define CHANNEL_REMOTE_H

#include "capture/site_client.h"
#include "channel/client.h"

/* `source` is how this site reaches the group's source; NULL if it does not. Sends nothing yet.
 * End it with site_client_close. */
bool remote_open(const struct client_options *options, const char *source, struct site_client *site,
                 struct error *err);

#endif
