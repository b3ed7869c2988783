#include "server/http.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "server/request_deadline.h"
#include "server/upload.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum {
    MAX_CONNECTIONS = 256,
    MAX_CONNECTIONS_PER_CLIENT = 128,
    STATUS_TOO_LARGE = 413, /* The library has renamed it. */
    IDLE_SECONDS = 10,
    HEADER_SECONDS = IDLE_SECONDS + 1, /* From the last answer to the end of the headers. */
};

struct http {
    struct http_options options;
    struct MHD_Daemon *daemon;
    struct request_deadline *deadlines;
    char *url;
};

/* One connection, and the request that is under way on it. */
struct visit {
    struct request_deadline_timer *timer;
    struct upload upload;
};

static const char *const common_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
     " base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
     " require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
};

/* Releases the body. `header` is one more to send, or NULL. */
static enum MHD_Result send_reply(struct MHD_Connection *connection, struct http_reply *reply,
                                  const char *header, const char *value)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(reply->body.size, reply->body.data, MHD_RESPMEM_MUST_COPY);
    buf_free(&reply->body);
    if (response == NULL) {
        return MHD_NO;
    }
    bool ok = MHD_add_response_header(response, "Content-Type", reply->type) == MHD_YES &&
              (header == NULL || MHD_add_response_header(response, header, value) == MHD_YES);
    for (size_t i = 0; ok && i < COUNT_OF(common_headers); i++) {
        ok = MHD_add_response_header(response, common_headers[i][0], common_headers[i][1]) ==
             MHD_YES;
    }
    enum MHD_Result result = ok ? MHD_queue_response(connection, reply->status, response) : MHD_NO;
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why,
                              const char *header, const char *value)
{
    struct http_reply reply = {.status = status, .type = HTTP_TEXT};
    buf_add_format(&reply.body, "%s\n", why);
    return send_reply(connection, &reply, header, value);
}

static const char *header_of(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* NULL if there is none. */
static const char *bearer_of(struct MHD_Connection *connection)
{
    static const char bearer[] = "Bearer ";
    const char *given = header_of(connection, "Authorization");
    bool has_one = given != NULL && strncasecmp(given, bearer, strlen(bearer)) == 0;
    return has_one ? given + strlen(bearer) : NULL;
}

static bool has_token(struct MHD_Connection *connection, const char *token)
{
    if (bearer_of(connection) != NULL) {
        return access_token_matches(token, bearer_of(connection));
    }
    char *password = NULL;
    char *user = MHD_basic_auth_get_username_password(connection, &password);
    bool matches = password != NULL && access_token_matches(token, password);
    MHD_free(user);
    MHD_free(password);
    return matches;
}

static bool has_body(struct MHD_Connection *connection)
{
    const char *length = header_of(connection, "Content-Length");
    return (length != NULL && !text_equal(length, "0")) ||
           header_of(connection, "Transfer-Encoding") != NULL;
}

/* The route for a request; else NULL, with the methods that its path does take in `allowed`. */
static const struct http_route *find_route(const struct http_options *options, const char *method,
                                           const char *path, struct buf *allowed)
{
    for (size_t i = 0; i < options->route_count; i++) {
        const struct http_route *route = &options->routes[i];
        if (route->receive ? !text_starts_with(path, route->path)
                           : !text_equal(route->path, path)) {
            continue;
        }
        bool is_get = text_equal(route->method, "GET");
        if (text_equal(route->method, method) || (is_get && text_equal(method, "HEAD"))) {
            return route;
        }
        buf_add_format(allowed, "%s%s", allowed->size > 0 ? ", " : "",
                       is_get ? "GET, HEAD" : route->method);
    }
    return NULL;
}

static enum MHD_Result refuse_size(struct MHD_Connection *connection,
                                   const struct http_route *route)
{
    char *why = mem_format("a body can have at most %zu MB: send it in parts",
                           route->body_limit / MEBIBYTE);
    enum MHD_Result result = refuse(connection, STATUS_TOO_LARGE, why, NULL, NULL);
    free(why);
    return result;
}

/* A browser would hold the page's own request for a login prompt, and it would seem unanswered. */
static enum MHD_Result refuse_token(struct MHD_Connection *connection)
{
    bool is_wrong = header_of(connection, "Authorization") != NULL;
    bool is_pages = header_of(connection, "X-Requested-With") != NULL;
    return refuse(connection, MHD_HTTP_UNAUTHORIZED,
                  is_wrong ? "the token is wrong: give the one in serve's --token-file"
                           : "give the token as a Bearer token, or as the password of any user",
                  "WWW-Authenticate", is_pages ? "Bearer" : "Basic realm=\"Lockstep\"");
}

/* Never by password: a browser would add that to a form which another site has made it post. */
static enum MHD_Result admit_write(const struct http_options *options,
                                   struct MHD_Connection *connection,
                                   const struct http_route *route, void **admitted)
{
    const char *given = bearer_of(connection);
    const char *length = header_of(connection, "Content-Length");
    int64_t size = 0;
    if (options->write_token == NULL) {
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "without --channel-token-file, serve takes no input", NULL, NULL);
    }
    if (given == NULL || !access_token_matches(options->write_token, given)) {
        return refuse(connection, MHD_HTTP_UNAUTHORIZED,
                      "give the token of --channel-token-file as a Bearer token",
                      "WWW-Authenticate", "Bearer");
    }
    if (length != NULL &&
        (!text_to_int64(length, strlen(length), &size) || (uint64_t)size > route->body_limit)) {
        return refuse_size(connection, route);
    }
    *admitted = (void *)route;
    return MHD_YES;
}

/* Judges a request by its headers, before any body is read. Sets *admitted or refuses. */
static enum MHD_Result admit(const struct http_options *options, struct MHD_Connection *connection,
                             const char *method, const char *path, void **admitted)
{
    struct buf allowed = {0};
    const struct http_route *route = find_route(options, method, path, &allowed);
    const char *host = header_of(connection, "Host");
    enum MHD_Result result = MHD_YES;
    if (route != NULL && route->receive != NULL) {
        result = admit_write(options, connection, route, admitted);
    } else if (options->token == NULL && host != NULL && !access_is_local_host(host)) {
        /* A page elsewhere can point its own name at loopback, and a browser then lets it read us.
         */
        result =
            refuse(connection, MHD_HTTP_FORBIDDEN,
                   "without --token-file, only requests for localhost are answered", NULL, NULL);
    } else if (options->token != NULL && (route == NULL || !route->is_public) &&
               !has_token(connection, options->token)) {
        result = refuse_token(connection);
    } else if (route == NULL && allowed.size > 0) {
        result = refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "method not allowed", "Allow",
                        buf_text(&allowed));
    } else if (route == NULL) {
        result = refuse(connection, MHD_HTTP_NOT_FOUND, "not found", NULL, NULL);
    } else if (has_body(connection)) {
        result = refuse(connection, MHD_HTTP_BAD_REQUEST, "this route takes no body", NULL, NULL);
    } else {
        *admitted = (void *)route;
    }
    buf_free(&allowed);
    return result;
}

const char *http_argument(const struct http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

static void receive(const struct http *http, struct MHD_Connection *connection,
                    const struct http_route *route, const char *path, const struct buf *body,
                    struct http_reply *reply)
{
    const struct sockaddr *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    union access_address address = {0};
    memcpy(&address, client, client->sa_family == AF_INET6 ? sizeof address.v6 : sizeof address.v4);
    struct access_address_text peer = access_format_host(&address);
    const struct http_request request = {
        .subject = path + strlen(route->path),
        .body = body,
        .encoding = header_of(connection, "Content-Encoding"),
        .peer = peer.text,
        .transport = http->options.tls_cert != NULL ? "https" : "http",
        .connection = connection,
    };
    route->receive(route->context, &request, reply);
}

static struct visit *visit_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* Called once with the headers, with each piece of an admitted body, and when the request is whole.
 * The library can answer only at the first and the last. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *piece, size_t *piece_size, void **admitted)
{
    (void)version;
    const struct http *http = context;
    const struct http_route *route = *admitted;
    struct visit *visit = visit_of(connection);
    struct upload *upload = &visit->upload;
    if (route == NULL) {
        upload_begin(upload, clock_monotonic_us());
        request_deadline_set(visit->timer, upload->deadline_us);
        return admit(&http->options, connection, method, path, admitted);
    }
    if (*piece_size > 0) {
        upload_add(upload, piece, *piece_size, route->body_limit, clock_monotonic_us());
        request_deadline_set(visit->timer, upload->deadline_us);
        *piece_size = 0;
        return MHD_YES;
    }
    request_deadline_set(visit->timer, INT64_MAX);
    if (upload->is_too_large) {
        return refuse_size(connection, route);
    }
    struct http_reply reply = {.status = MHD_HTTP_OK, .type = HTTP_TEXT};
    if (route->receive != NULL) {
        receive(http, connection, route, path, &upload->body, &reply);
    } else {
        route->answer(route->context, &reply);
    }
    return send_reply(connection, &reply, NULL, NULL);
}

static void await_headers(struct visit *visit)
{
    buf_free(&visit->upload.body);
    request_deadline_set(visit->timer, clock_monotonic_us() + HEADER_SECONDS * US_PER_SECOND);
}

static void on_answered(void *context, struct MHD_Connection *connection, void **admitted,
                        enum MHD_RequestTerminationCode code)
{
    (void)context;
    (void)admitted;
    (void)code;
    await_headers(visit_of(connection));
}

/* The library closes the socket only after it has said that the connection is closed. */
static void on_connection(void *context, struct MHD_Connection *connection, void **own,
                          enum MHD_ConnectionNotificationCode code)
{
    const struct http *http = context;
    struct visit *visit = *own;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *own = visit = mem_zeroed(1, sizeof *visit);
        visit->timer = request_deadline_add(http->deadlines, fd);
        await_headers(visit);
    } else if (visit != NULL) {
        request_deadline_remove(http->deadlines, visit->timer);
        buf_free(&visit->upload.body);
        free(visit);
        *own = NULL;
    }
}

/* Ours and not the library's, which would not tell why it failed. Fills in the port. */
static int open_listener(union access_address *address, struct error *err)
{
    const int on = 1;
    socklen_t size = address->any.sa_family == AF_INET6 ? sizeof address->v6 : sizeof address->v4;
    struct access_address_text name = access_format_address(address);
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(fd, &address->any, size) == 0 && listen(fd, MAX_CONNECTIONS) == 0 &&
        getsockname(fd, &address->any, &size) == 0) {
        return fd;
    }
    error_record_errno(err, "cannot listen on %s", name.text);
    error_record_hint(err, "choose another address or port with --listen");
    if (fd >= 0) {
        close(fd);
    }
    return -1;
}

static bool start_daemon(struct http *http, int listener, struct error *err)
{
    bool tls = http->options.tls_cert != NULL;
    struct MHD_OptionItem items[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, MAX_CONNECTIONS_PER_CLIENT, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL},
        /* Without TLS the list ends here. */
        {tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, (void *)http->options.tls_cert},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)http->options.tls_key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)"NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    flags |= tls ? MHD_USE_TLS : 0;
    flags |= http->options.address.any.sa_family == AF_INET6 ? MHD_USE_IPv6 : 0;
    http->daemon = MHD_start_daemon(flags, 0, NULL, NULL, on_request, http, MHD_OPTION_ARRAY, items,
                                    MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
                                    MHD_OPTION_NOTIFY_COMPLETED, on_answered, NULL, MHD_OPTION_END);
    if (http->daemon != NULL) {
        return true;
    }
    if (!tls) {
        return error_errno(err, "cannot start the HTTP server");
    }
    if (MHD_is_feature_supported(MHD_FEATURE_TLS) != MHD_YES) {
        return error_set(err, ERROR_FAILED, "this libmicrohttpd was built without TLS");
    }
    error_record(err, ERROR_INPUT, "--tls-cert and --tls-key cannot be used");
    return error_hint(err, "give a PEM certificate chain and its own key, without a passphrase");
}

struct http *http_start(const struct http_options *options, struct error *err)
{
    struct http *http = mem_zeroed(1, sizeof *http);
    http->options = *options;
    http->deadlines = request_deadline_start(err);
    /* The library owns the listener from its start on, even one that fails. */
    int listener = http->deadlines != NULL ? open_listener(&http->options.address, err) : -1;
    if (listener < 0 || !start_daemon(http, listener, err)) {
        request_deadline_stop(http->deadlines);
        free(http);
        return NULL;
    }
    struct access_address_text name = access_format_address(&http->options.address);
    http->url = mem_format("%s://%s/", options->tls_cert != NULL ? "https" : "http", name.text);
    return http;
}

const char *http_url(const struct http *http)
{
    return http->url;
}

void http_stop(struct http *http)
{
    if (http != NULL) {
        MHD_stop_daemon(http->daemon);
        request_deadline_stop(http->deadlines);
        free(http->url);
        free(http);
    }
}
