#include "targets/webhook/exchange.h"

#include "base/clock.h"
#include "base/mem.h"
#include "targets/webhook/answer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define RETRY_HEADER "Retry-After:"

struct exchange {
    CURLM *multi; /* Keeps the connection. */
    int cancel_fd;
};

struct transfer {
    const struct exchange_request *request;
    struct exchange_result result;
    struct curl_slist *headers;
    int64_t offset;
    curl_off_t sent;
    int64_t due_us;
    bool is_late;
};

struct exchange *exchange_new(struct error *err)
{
    int cancel_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (cancel_fd < 0) {
        error_record_errno(err, "cannot make an event descriptor");
        return NULL;
    }
    struct exchange *exchange = mem_zeroed(1, sizeof *exchange);
    exchange->cancel_fd = cancel_fd;
    return exchange;
}

void exchange_free(struct exchange *exchange)
{
    if (exchange != NULL) {
        curl_multi_cleanup(exchange->multi);
        close(exchange->cancel_fd);
        free(exchange);
    }
}

void exchange_cancel(struct exchange *exchange)
{
    eventfd_write(exchange->cancel_fd, 1);
}

static size_t read_body(char *out, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    size_t left = (size_t)(transfer->request->size - transfer->offset);
    ssize_t got = pread(transfer->request->fd, out, left < size * count ? left : size * count,
                        transfer->offset);
    transfer->offset += got > 0 ? got : 0;
    return got > 0 || left == 0 ? (size_t)got : CURL_READFUNC_ABORT;
}

/* libcurl starts again if it finds that the receiver had closed a connection that was kept. */
static int seek_body(void *context, curl_off_t offset, int origin)
{
    struct transfer *transfer = context;
    transfer->offset = offset;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is libcurl's. */
static size_t take_header(char *line, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    char *header = mem_format("%.*s", (int)(size * count), line);
    if (strncasecmp(header, RETRY_HEADER, strlen(RETRY_HEADER)) == 0) {
        transfer->result.retry_seconds =
            answer_retry_seconds(header + strlen(RETRY_HEADER), time(NULL));
    }
    free(header);
    return size * count;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is libcurl's. */
static size_t take_body(char *data, size_t size, size_t count, void *context)
{
    struct buf *body = &((struct transfer *)context)->result.body;
    buf_add(body, data, size * count);
    return body->size < ANSWER_KEPT_SIZE ? size * count : 0;
}

/* So a body of any size may take as long as it needs, while it moves. */
static int watch(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                 curl_off_t sent)
{
    (void)to_get;
    (void)got;
    (void)to_send;
    struct transfer *transfer = context;
    int64_t now_us = clock_monotonic_us();
    if (sent > 0 && sent != transfer->sent) {
        transfer->sent = sent;
        transfer->due_us = now_us + transfer->request->timeout_ms * US_PER_MS;
    }
    transfer->is_late = now_us >= transfer->due_us;
    return transfer->is_late;
}

static bool list_headers(struct transfer *transfer)
{
    char *lines = mem_strdup(transfer->request->headers);
    bool ok = true;
    for (char *rest = lines; ok && rest != NULL;) {
        struct curl_slist *longer = curl_slist_append(transfer->headers, strsep(&rest, "\n"));
        ok = longer != NULL;
        transfer->headers = ok ? longer : transfer->headers;
    }
    free(lines);
    return ok;
}

static bool configure(CURL *easy, struct transfer *transfer)
{
    const struct exchange_request *request = transfer->request;
    return list_headers(transfer) && http_client_aim(easy, &request->peer) &&
           curl_easy_setopt(easy, CURLOPT_POST, 1L) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->size) ==
               CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_READFUNCTION, read_body) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_READDATA, transfer) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, seek_body) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_SEEKDATA, transfer) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, watch) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_XFERINFODATA, transfer) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L) == CURLE_OK;
}

struct exchange_result exchange_post(struct exchange *exchange,
                                     const struct exchange_request *request)
{
    eventfd_t earlier_cancels = 0;
    eventfd_read(exchange->cancel_fd, &earlier_cancels);
    struct transfer transfer = {
        .request = request,
        .result.code = CURLE_FAILED_INIT,
        .due_us = clock_monotonic_us() +
                  (request->peer.connect_timeout_ms + request->timeout_ms) * US_PER_MS,
    };
    struct exchange_result *result = &transfer.result;
    CURL *easy = http_client_new();
    if (easy != NULL && exchange->multi == NULL) {
        exchange->multi = curl_multi_init();
    }
    if (easy != NULL && exchange->multi != NULL && configure(easy, &transfer)) {
        result->code = http_client_perform(exchange->multi, easy, exchange->cancel_fd);
        (void)curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &result->status);
    }
    curl_easy_cleanup(easy);
    curl_slist_free_all(transfer.headers);
    result->code = transfer.is_late ? CURLE_OPERATION_TIMEDOUT : result->code;
    result->was_sent = transfer.sent > 0 || transfer.offset > 0;
    /* An interim answer is none. */
    if (result->status < 200) {
        result->code = result->code == CURLE_OK ? CURLE_GOT_NOTHING : result->code;
        result->status = 0;
    }
    return *result;
}

CURLcode exchange_probe(const struct http_peer *peer)
{
    CURL *easy = http_client_new();
    bool ok = easy != NULL && http_client_aim(easy, peer) &&
              curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L) == CURLE_OK;
    CURLcode code = ok ? curl_easy_perform(easy) : CURLE_FAILED_INIT;
    curl_easy_cleanup(easy);
    return code;
}
