/* Carries out a remote producer's calls. docs/internals/formats.md lists them. */
#ifndef SERVER_CHANNEL_CALLS_H
#define SERVER_CHANNEL_CALLS_H

#include "channel/body.h"
#include "server/channel/leases.h"
#include "server/channel/pool.h"

struct call {
    struct leases *leases;
    struct control_pool *pool;
    struct caller caller;
    struct body body;
    struct channel_counters message; /* The body's sizes. */

    json_t *answer; /* An object, to which the call adds. */
    struct refusal refusal;
};

/* An unknown name is ERROR_INPUT. */
bool calls_perform(const char *name, struct call *call);

#endif
