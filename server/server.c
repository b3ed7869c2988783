#include "server/server.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/secret.h"
#include "base/text.h"
#include "server/channel/receiver.h"
#include "server/routes.h"

#include <stdlib.h>

struct server {
    char *token;
    char *channel_token;
    char *tls_cert;
    char *tls_key;
    struct sampler *sampler;
    struct receiver *receiver;
    struct http_route *routes;
    struct http *http;
};

static bool check_tokens_differ(const struct server *server, struct error *err)
{
    if (server->token == NULL || !text_equal(server->token, server->channel_token)) {
        return true;
    }
    error_record(err, ERROR_INPUT,
                 "--token-file and --channel-token-file hold the same token, so whoever can read "
                 "the dashboard could write to every group");
    return error_hint(
        err, "run: (umask 077; set -C; openssl rand -hex 32 >read-token), and give that file "
             "to --token-file");
}

static bool read_secrets(struct server *server, const struct server_options *options,
                         struct error *err)
{
    if ((options->tls_cert_file == NULL) != (options->tls_key_file == NULL)) {
        return error_set(err, ERROR_INPUT, "--tls-cert and --tls-key go together");
    }
    return secret_read_token("--token-file", options->token_file, &server->token, err) &&
           secret_read_token("--channel-token-file", options->channel_token_file,
                             &server->channel_token, err) &&
           check_tokens_differ(server, err) &&
           secret_read("--tls-cert", options->tls_cert_file, &server->tls_cert, err) &&
           secret_read("--tls-key", options->tls_key_file, &server->tls_key, err);
}

static bool start(struct server *server, const struct server_options *options, struct error *err)
{
    struct http_options http = {0};
    if (!access_choose_address(options->listen, options->token_file != NULL, &http.address, err) ||
        !read_secrets(server, options, err)) {
        return false;
    }
    server->sampler = sampler_start(options->control_url, server->token != NULL, err);
    if (server->sampler == NULL) {
        return false;
    }
    server->routes = server_routes(server->sampler, &http.route_count);
#ifdef LOCKSTEP_WITH_CHANNELS
    server->receiver = receiver_open(options->control_url, err);
    if (server->receiver == NULL) {
        return false;
    }
    http.route_count += RECEIVER_ROUTE_COUNT;
    server->routes = mem_resize(server->routes, http.route_count * sizeof *server->routes);
    receiver_fill_routes(server->receiver,
                         server->routes + http.route_count - RECEIVER_ROUTE_COUNT);
#endif
    http.routes = server->routes;
    http.write_token = server->channel_token;
    http.token = server->token;
    http.tls_cert = server->tls_cert;
    http.tls_key = server->tls_key;
    server->http = http_start(&http, err);
    if (server->http != NULL && server->tls_cert == NULL && !access_is_loopback(&http.address)) {
        log_warning("without --tls-cert, the token and row values cross the network unencrypted");
    }
    return server->http != NULL;
}

struct server *server_start(const struct server_options *options, struct error *err)
{
    struct server *server = mem_zeroed(1, sizeof *server);
    if (!start(server, options, err)) {
        server_stop(server);
        return NULL;
    }
    return server;
}

const char *server_url(const struct server *server)
{
    return http_url(server->http);
}

void server_stop(struct server *server)
{
    http_stop(server->http);
#ifdef LOCKSTEP_WITH_CHANNELS
    receiver_close(server->receiver);
#endif
    sampler_stop(server->sampler);
    free(server->routes);
    free(server->token);
    free(server->channel_token);
    free(server->tls_cert);
    free(server->tls_key);
    free(server);
}
