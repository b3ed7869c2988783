/* The dashboard, its data, metrics and health, and the receiving end of channels,
 * over HTTP. docs/reference/http.md lists the routes. */
#ifndef SERVER_SERVER_H
#define SERVER_SERVER_H

#include "base/error.h"

/* The strings outlive the server. Each file may be NULL. */
struct server_options {
    const char *control_url;
    const char *listen;
    const char *token_file;
    const char *channel_token_file;
    const char *tls_cert_file;
    const char *tls_key_file;
};

struct server;

/* Checks everything before it listens, and then answers on threads of its own. */
struct server *server_start(const struct server_options *options, struct error *err);
const char *server_url(const struct server *server);
void server_stop(struct server *server);

#endif
