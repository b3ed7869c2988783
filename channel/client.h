/* Calls `serve` at the standby site. Safe from any thread: each call under way has a connection of
 * its own, so that a slow one holds up no other. */
#ifndef CHANNEL_CLIENT_H
#define CHANNEL_CLIENT_H

#include "base/buf.h"

#include <jansson.h>

struct client_options {
    const char *url;
    const char *token;
    const char *ca_file; /* NULL to trust the system's authorities. */
};

struct client;

/* Copies the options, and sends nothing yet. */
struct client *client_new(const struct client_options *options, struct error *err);
void client_free(struct client *client);

/* The answer to a packed body. After a failure, *may_repeat says that nobody has judged the
 * request, which may or may not have been carried out: the same bytes should be sent again. */
json_t *client_send(struct client *client, const char *call, const struct buf *body,
                    bool *may_repeat, struct error *err);

/* One try of a call without frames. Takes `head`. */
json_t *client_call(struct client *client, const char *call, json_t *head, struct error *err);

#endif
