#include "server/server.h"

#include "base/log.h"
#include "base/mem.h"
#include "coordinator/control.h"
#include "server/routes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FILE_SIZE MEBIBYTE

struct server {
    char *token;
    char *tls_cert;
    char *tls_key;
    struct sampler *sampler;
    struct http_route *routes;
    struct http *http;
};

/* Leaves *text NULL if `path` is. The path stays out of errors: it may be the secret, mistaken. */
static bool read_secret(const char *option, const char *path, char **text, struct error *err)
{
    if (path == NULL) {
        return true;
    }
    FILE *file = fopen(path, "re");
    *text = mem_zeroed(MAX_FILE_SIZE + 1, 1);
    size_t size = file != NULL ? fread(*text, 1, MAX_FILE_SIZE, file) : 0;
    bool ok = true;
    if (file == NULL || ferror(file)) {
        ok = error_errno(err, "cannot read the file of %s", option);
        err->kind = ERROR_INPUT;
    } else if (size == MAX_FILE_SIZE || size != strlen(*text)) {
        ok = error_set(err, ERROR_INPUT, "the file of %s is not text of under 1 MB", option);
    }
    if (file != NULL) {
        fclose(file);
    }
    return ok;
}

static bool read_secrets(struct server *server, const struct server_options *options,
                         struct error *err)
{
    if ((options->tls_cert_file == NULL) != (options->tls_key_file == NULL)) {
        return error_set(err, ERROR_INPUT, "--tls-cert and --tls-key go together");
    }
    return read_secret("--token-file", options->token_file, &server->token, err) &&
           (server->token == NULL || access_check_token(server->token, err) ||
            error_wrap(err, "--token-file")) &&
           read_secret("--tls-cert", options->tls_cert_file, &server->tls_cert, err) &&
           read_secret("--tls-key", options->tls_key_file, &server->tls_key, err);
}

static bool check_control(const char *url, struct error *err)
{
    struct control *control = control_open(url, CONTROL_READ, err);
    bool ok = control != NULL;
    control_free(control);
    return ok;
}

static bool start(struct server *server, const struct server_options *options, struct error *err)
{
    struct http_options http = {0};
    if (!access_choose_address(options->listen, options->token_file != NULL, &http.address, err) ||
        !read_secrets(server, options, err) || !check_control(options->control_url, err)) {
        return false;
    }
    server->sampler = sampler_start(options->control_url, err);
    if (server->sampler == NULL) {
        return false;
    }
    server->routes = server_routes(server->sampler, &http.route_count);
    http.routes = server->routes;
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
    sampler_stop(server->sampler);
    free(server->routes);
    free(server->token);
    free(server->tls_cert);
    free(server->tls_key);
    free(server);
}
