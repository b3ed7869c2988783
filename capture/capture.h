/* Feeds a group's queues, or one of them, from its live source, through any number of lost
 * connections. */
#ifndef CAPTURE_CAPTURE_H
#define CAPTURE_CAPTURE_H

#include "capture/site_client.h"

struct capture_options {
    const char *name; /* A group or a queue. */
    bool spare;       /* Wait for another producer to end, rather than fail with ERROR_HELD. */
};

/* True once a stop is requested (base/stop.h), or the group fails over or gives up its source. An
 * error that may pass is tried again for ever; any other ends it. Both are kept in the control
 * store for status. */
bool capture_run(struct site_client site, const struct capture_options *options, struct error *err);

#endif
