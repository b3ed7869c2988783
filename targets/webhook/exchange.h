/* One HTTP connection to a webhook's receiver, which is kept open between requests. */
#ifndef TARGETS_WEBHOOK_EXCHANGE_H
#define TARGETS_WEBHOOK_EXCHANGE_H

#include "base/buf.h"
#include "base/http_client.h"

#include <stdint.h>

struct exchange_request {
    struct http_peer peer;
    const char *headers; /* With newlines between them. */
    int fd;              /* The body. */
    int64_t size;
    int64_t timeout_ms; /* From the last byte that could be sent. */
};

struct exchange_result {
    long status;   /* 0 if there was no answer... */
    CURLcode code; /* ...and then why. CURLE_ABORTED_BY_CALLBACK if it was cancelled. */
    bool was_sent; /* At least in part. */
    int64_t retry_seconds;
    struct buf body; /* Its start. The caller frees it. */
};

struct exchange;

/* Connects to nothing yet. */
struct exchange *exchange_new(struct error *err);
void exchange_free(struct exchange *exchange);

struct exchange_result exchange_post(struct exchange *exchange,
                                     const struct exchange_request *request);

/* Connects, with the TLS handshake if there is one, and sends no request. */
CURLcode exchange_probe(const struct http_peer *peer);

/* From another thread: ends the post in progress. */
void exchange_cancel(struct exchange *exchange);

#endif
