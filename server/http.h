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

struct http_route {
    const char *method; /* GET also answers HEAD. */
    const char *path;
    bool is_public; /* It needs no token, and so must tell nothing of the data. */
    void (*answer)(void *context, struct http_reply *reply);
    void *context;
};

/* All that it points to outlives the server. */
struct http_options {
    union access_address address;
    const char *token;    /* NULL for none: only requests for a local host name are answered. */
    const char *tls_cert; /* PEM text; NULL for plain HTTP. */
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
