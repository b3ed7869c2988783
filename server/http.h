/* An HTTP server that admits requests and hands them to routes. Each connection has a thread. */
#ifndef SERVER_HTTP_H
#define SERVER_HTTP_H

#include "base/buf.h"
#include "server/access.h"

#define HTTP_TEXT "text/plain; charset=utf-8"

/* It starts as an empty 200 of HTTP_TEXT. */
struct http_reply {
    unsigned status;
    const char *type;
    struct buf body;
};

/* One that has a body, which has arrived whole. */
struct http_request {
    const char *subject; /* What follows the route's path. */
    const struct buf *body;
    const char *encoding;  /* Content-Encoding; NULL for none. */
    const char *peer;      /* The client's address. */
    const char *transport; /* http or https. */
    struct MHD_Connection *connection;
};

/* A parameter of the URL's query; NULL if it has no value. */
const char *http_argument(const struct http_request *request, const char *name);

struct http_route {
    const char *method; /* GET also answers HEAD. */
    const char *path;
    bool is_public; /* It needs no token, and so must tell nothing of the data. */
    void (*answer)(void *context, struct http_reply *reply);
    void *context;
    /* In place of `answer`, for a route that takes a body and writes. It has every path that starts
     * with its own, and needs `write_token`. */
    void (*receive)(void *context, const struct http_request *request, struct http_reply *reply);
    size_t body_limit;
};

/* All that it points to outlives the server. */
struct http_options {
    union access_address address;
    const char *token;       /* NULL for none: only requests for a local host name are answered. */
    const char *write_token; /* NULL refuses every route that writes. */
    const char *tls_cert;    /* PEM text; NULL for plain HTTP. */
    const char *tls_key;
    const struct http_route *routes;
    size_t route_count;
};

struct http;

struct http *http_start(const struct http_options *options, struct error *err);

/* With the port that was bound. */
const char *http_url(const struct http *http);

/* Closes every connection, and waits for the routes that are running. NULL is ignored. */
void http_stop(struct http *http);

#endif
