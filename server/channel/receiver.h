/* The receiving end of channels: the routes that remote producers and curl post to. */
#ifndef SERVER_CHANNEL_RECEIVER_H
#define SERVER_CHANNEL_RECEIVER_H

#include "server/http.h"

#define RECEIVER_ROUTE_COUNT 2

struct receiver;

/* `control_url` outlives the receiver. */
struct receiver *receiver_open(const char *control_url, struct error *err);

/* After the HTTP server has stopped. NULL is ignored. */
void receiver_close(struct receiver *receiver);

void receiver_fill_routes(struct receiver *receiver, struct http_route *routes);

#endif
