#include "server/channel/receiver.h"

#include "channel/protocol.h"
#include "server/channel/lines.h"

#include <stdlib.h>
#include <strings.h>

struct receiver {
    struct leases *leases;
    struct control_pool *pool;
};

struct receiver *receiver_open(const char *control_url, struct error *err)
{
    struct leases *leases = leases_start(control_url, err);
    if (leases == NULL) {
        return NULL;
    }
    struct receiver *receiver = mem_alloc(sizeof *receiver);
    *receiver = (struct receiver){leases, control_pool_new(control_url)};
    return receiver;
}

void receiver_close(struct receiver *receiver)
{
    if (receiver != NULL) {
        leases_stop(receiver->leases);
        control_pool_free(receiver->pool);
        free(receiver);
    }
}

/* The body as plain bytes, perhaps in `unpacked`; or NULL, with the status that refuses it. */
static const struct buf *unpack(const struct http_request *request, struct buf *unpacked,
                                unsigned *status, struct error *err)
{
    const char *encoding = request->encoding;
    if (encoding == NULL || strcasecmp(encoding, "identity") == 0) {
        return request->body;
    }
    if (strcasecmp(encoding, "zstd") != 0) {
        *status = 415;
        error_record(err, ERROR_INPUT, "the only Content-Encoding that is understood is zstd");
        return NULL;
    }
    switch (body_unpack(request->body->data, request->body->size, BODY_MAX_SIZE, unpacked)) {
    case BODY_UNPACKED:
        return unpacked;
    case BODY_TOO_LARGE:
        *status = 413;
        error_record(err, ERROR_INPUT, "the body unpacks to more than %zu MB",
                     BODY_MAX_SIZE / MEBIBYTE);
        error_record_hint(err, "send it in parts, or with: lockstep put --to");
        return NULL;
    case BODY_DAMAGED:
        break;
    }
    error_record(err, ERROR_INPUT,
                 "the body is not complete zstd data with a window of at most 16 MB");
    return NULL;
}

static unsigned status_of(const struct refusal *refusal)
{
    enum error_kind kind = refusal->error.kind;
    if (refusal->again || kind == ERROR_UNAVAILABLE || kind == ERROR_TIMEOUT) {
        return 503;
    }
    return kind == ERROR_INPUT ? 400 : 409;
}

static void receive(struct receiver *receiver, const struct http_request *request,
                    bool (*perform)(const struct http_request *, const struct buf *, struct call *),
                    struct http_reply *reply)
{
    struct call call = {
        .leases = receiver->leases,
        .pool = receiver->pool,
        .caller = {request->peer, request->transport},
        .answer = json_pack("{sb}", "ok", true),
    };
    struct buf unpacked = {0};
    unsigned status = 0;
    const struct buf *plain = unpack(request, &unpacked, &status, &call.refusal.error);
    if (plain != NULL) {
        call.message.messages = 1;
        call.message.bytes = call.message.largest_message = (int64_t)plain->size;
        call.message.wire_bytes = (int64_t)request->body->size;
    }
    if (plain == NULL || !perform(request, plain, &call)) {
        reply->status = status != 0 ? status : status_of(&call.refusal);
        json_object_set_new(call.answer, "ok", json_false());
        json_object_set_new(call.answer, "error", protocol_from_error(&call.refusal.error));
        if (call.refusal.again) {
            json_object_set_new(call.answer, "again", json_true());
        }
    }
    char *text = json_dumps(call.answer, JSON_COMPACT);
    reply->type = "application/json";
    buf_add_format(&reply->body, "%s\n", text != NULL ? text : "");
    free(text);
    json_decref(call.answer);
    body_free(&call.body);
    buf_free(&unpacked);
}

static bool perform_call(const struct http_request *request, const struct buf *plain,
                         struct call *call)
{
    return body_parse(plain->data, plain->size, &call->body, &call->refusal.error) &&
           calls_perform(request->subject, call);
}

static void receive_call(void *receiver, const struct http_request *request,
                         struct http_reply *reply)
{
    receive(receiver, request, perform_call, reply);
}

static void receive_lines(void *receiver, const struct http_request *request,
                          struct http_reply *reply)
{
    receive(receiver, request, lines_put, reply);
}

void receiver_fill_routes(struct receiver *receiver, struct http_route *routes)
{
    routes[0] = (struct http_route){"POST", PROTOCOL_PATH, .context = receiver,
                                    .receive = receive_call, .body_limit = BODY_MAX_SIZE};
    routes[1] = (struct http_route){"POST", "/put/", .context = receiver, .receive = receive_lines,
                                    .body_limit = BODY_MAX_SIZE};
}
