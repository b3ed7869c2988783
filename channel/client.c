#include "channel/client.h"

#include "base/http_client.h"
#include "base/webhook.h"
#include "channel/body.h"
#include "channel/protocol.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define CONNECT_TIMEOUT_MS 5000L
#define SILENCE_SECONDS 10L
#define ANSWER_MAX_SIZE (64 * MEBIBYTE)

struct client {
    char *url; /* Without a closing slash. */
    char *ca_file;
    struct curl_slist *headers;

    pthread_mutex_t mutex;
    CURL **idle; /* Each keeps its connection open. */
    size_t idle_count;
    size_t idle_capacity;
};

static bool add_header(struct client *client, const char *header)
{
    struct curl_slist *longer = curl_slist_append(client->headers, header);
    client->headers = longer != NULL ? longer : client->headers;
    return longer != NULL;
}

struct client *client_new(const struct client_options *options, struct error *err)
{
    /* So the URL can be shown. */
    if (webhook_mask(options->url) == NULL || strpbrk(options->url, "@?#") != NULL) {
        error_record(err, ERROR_INPUT, "--to is not a plain http or https URL");
        error_record_hint(err, "give the address of lockstep serve, such as https://standby:7480, "
                               "with no user, password or query");
        return NULL;
    }
    struct client *client = mem_zeroed(1, sizeof *client);
    pthread_mutex_init(&client->mutex, NULL);
    client->url = mem_strdup(options->url);
    for (size_t size = strlen(client->url); client->url[size - 1] == '/'; size--) {
        client->url[size - 1] = '\0';
    }
    client->ca_file = mem_strdup(options->ca_file);
    char *authorization = mem_format("Authorization: Bearer %s", options->token);
    /* Asking whether a body is welcome would cost each batch a second round trip. */
    bool ok = add_header(client, authorization) && add_header(client, "Expect:") &&
              add_header(client, "Content-Type: application/octet-stream") &&
              add_header(client, "Content-Encoding: zstd");
    free(authorization);
    if (!ok) {
        error_record(err, ERROR_FAILED, "libcurl could not be set up");
        client_free(client);
        return NULL;
    }
    return client;
}

void client_free(struct client *client)
{
    if (client == NULL) {
        return;
    }
    for (size_t i = 0; i < client->idle_count; i++) {
        curl_easy_cleanup(client->idle[i]);
    }
    free((void *)client->idle);
    curl_slist_free_all(client->headers);
    pthread_mutex_destroy(&client->mutex);
    free(client->ca_file);
    free(client->url);
    free(client);
}

static CURL *borrow(struct client *client)
{
    pthread_mutex_lock(&client->mutex);
    CURL *easy = client->idle_count > 0 ? client->idle[--client->idle_count] : NULL;
    pthread_mutex_unlock(&client->mutex);
    return easy != NULL ? easy : http_client_new();
}

static void give_back(struct client *client, CURL *easy)
{
    pthread_mutex_lock(&client->mutex);
    client->idle = (CURL **)mem_grow((void *)client->idle, &client->idle_capacity,
                                     client->idle_count + 1, sizeof(CURL *));
    client->idle[client->idle_count++] = easy;
    pthread_mutex_unlock(&client->mutex);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is libcurl's. */
static size_t collect(char *data, size_t size, size_t count, void *context)
{
    struct buf *answer = context;
    if (answer->size + size * count > ANSWER_MAX_SIZE) {
        return 0;
    }
    buf_add(answer, data, size * count);
    return size * count;
}

static CURLcode post(const struct client *client, CURL *easy, const char *call,
                     const struct buf *body, struct buf *answer)
{
    char *url = mem_format("%s" PROTOCOL_PATH "%s", client->url, call);
    const struct http_peer peer = {url, client->ca_file, CONNECT_TIMEOUT_MS};
    bool ok =
        http_client_aim(easy, &peer) &&
        curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L) == CURLE_OK &&
        curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, SILENCE_SECONDS) == CURLE_OK &&
        curl_easy_setopt(easy, CURLOPT_HTTPHEADER, client->headers) == CURLE_OK &&
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)body->size) == CURLE_OK &&
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body->size > 0 ? body->data : "") == CURLE_OK &&
        curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, collect) == CURLE_OK &&
        curl_easy_setopt(easy, CURLOPT_WRITEDATA, answer) == CURLE_OK;
    free(url);
    return ok ? curl_easy_perform(easy) : CURLE_FAILED_INIT;
}

/* Both of these return whether the request may be repeated. */

static bool explain_transfer(CURLcode code, struct error *err)
{
    bool is_trust = http_failure_is_distrust(code);
    bool lasts = !http_failure_is_transient(code);
    error_record(err, lasts ? ERROR_INPUT : ERROR_UNAVAILABLE, "%s", curl_easy_strerror(code));
    error_record_hint(err, "%s",
                      is_trust ? "give the certificate's authority with --ca-file, and use a host "
                                 "name that the certificate has"
                               : "check that lockstep serve runs there, and whether it speaks http "
                                 "or https");
    return !lasts;
}

static bool explain_status(long status, struct error *err)
{
    bool passes = http_status_is_transient(status);
    error_record(err, passes ? ERROR_UNAVAILABLE : ERROR_INPUT, "it answered HTTP %ld", status);
    if (status == 401 || status == 403) {
        error_record(err, ERROR_INPUT, "it refused the token");
        error_record_hint(err,
                          "give --token-file the token that serve has in its --channel-token-file");
    } else if (status == 413) {
        error_record_hint(err, "let any proxy in between pass bodies of %zu MB",
                          BODY_MAX_SIZE / MEBIBYTE);
    } else if (!passes) {
        error_record_hint(err, "give the URL of lockstep serve, of the same version and built "
                               "with channels");
    }
    return passes;
}

json_t *client_send(struct client *client, const char *call, const struct buf *body,
                    bool *may_repeat, struct error *err)
{
    struct buf text = {0};
    long status = 0;
    CURL *easy = borrow(client);
    CURLcode code = easy != NULL ? post(client, easy, call, body, &text) : CURLE_FAILED_INIT;
    if (easy != NULL) {
        (void)curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
        give_back(client, easy);
    }
    json_t *answer = code == CURLE_OK ? json_loads(buf_text(&text), 0, NULL) : NULL;
    buf_free(&text);
    /* A proxy's own 200 must not pass for an acknowledgement. */
    if (status == 200 && protocol_flag_at(answer, "ok")) {
        return answer;
    }
    if (json_is_false(json_object_get(answer, "ok")) &&
        protocol_to_error(json_object_get(answer, "error"), err)) {
        *may_repeat = protocol_flag_at(answer, "again");
    } else {
        *may_repeat = code == CURLE_OK || status >= 300 ? explain_status(status, err)
                                                        : explain_transfer(code, err);
        error_record_context(err, "channel to %s", client->url);
    }
    json_decref(answer);
    return NULL;
}

json_t *client_call(struct client *client, const char *call, json_t *head, struct error *err)
{
    struct buf body = {0};
    bool may_repeat = false;
    body_pack(head, NULL, 0, &body);
    json_decref(head);
    json_t *answer = client_send(client, call, &body, &may_repeat, err);
    buf_free(&body);
    return answer;
}
