/* What each path answers. */
#ifndef SERVER_ROUTES_H
#define SERVER_ROUTES_H

#include "server/http.h"
#include "server/sampler.h"

/* The caller frees the array. */
struct http_route *server_routes(struct sampler *sampler, size_t *count);

#endif
