/* Enqueues JSON Lines that were posted, as `put` would from a file. */
#ifndef SERVER_CHANNEL_LINES_H
#define SERVER_CHANNEL_LINES_H

#include "server/channel/calls.h"
#include "server/http.h"

/* `text` is the request's body, unpacked. `call` has no body; its answer gets the counts, also
 * after a bad line. */
bool lines_put(const struct http_request *request, const struct buf *text, struct call *call);

#endif
