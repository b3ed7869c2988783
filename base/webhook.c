#include "base/webhook.h"

#include "base/mem.h"

#include <string.h>
#include <strings.h>

const char *webhook_mask(const char *url)
{
    static const char *const masks[] = {"http://***", "https://***"};
    for (const char *at = url; *at != '\0'; at++) {
        if ((unsigned char)*at <= ' ') {
            return NULL;
        }
    }
    for (size_t i = 0; i < COUNT_OF(masks); i++) {
        size_t scheme_size = strcspn(masks[i], "*");
        if (strncasecmp(url, masks[i], scheme_size) == 0 &&
            strcspn(url + scheme_size, "/?#:") > 0) {
            return masks[i];
        }
    }
    return NULL;
}

#ifdef LOCKSTEP_WITH_CURL

#include "base/http_client.h"

#define CONNECT_TIMEOUT_MS 3000L
#define TOTAL_TIMEOUT_MS 5000L

bool webhook_check_available(struct error *err)
{
    (void)err;
    return true;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is libcurl's. */
static size_t discard(char *data, size_t size, size_t count, void *unused)
{
    (void)data;
    (void)unused;
    return size * count;
}

static bool configure(CURL *easy, const char *url, const char *json, struct curl_slist *headers)
{
    const struct http_peer peer = {.url = url, .connect_timeout_ms = CONNECT_TIMEOUT_MS};
    return http_client_aim(easy, &peer) &&
           curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, TOTAL_TIMEOUT_MS) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_POSTFIELDS, json) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, discard) == CURLE_OK;
}

static bool transfer(CURLM *multi, CURL *easy, int cancel_fd, struct error *err)
{
    CURLcode code = http_client_perform(multi, easy, cancel_fd);
    return code == CURLE_OK ||
           error_set(err, ERROR_UNAVAILABLE, "%s",
                     code == CURLE_ABORTED_BY_CALLBACK ? "it was cancelled"
                                                       : curl_easy_strerror(code));
}

/* The status decides alone: a receiver that said 200 and then stalled has the message. */
static bool judge(CURL *easy, bool transferred, struct error *err)
{
    long status = 0;
    (void)curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    if (status / 100 == 2) {
        return true;
    }
    if (transferred || status >= 300) {
        error_record(err, ERROR_UNAVAILABLE, "the receiver answered HTTP %ld%s", status,
                     status / 100 == 3 ? ", and redirects are not followed" : "");
    }
    return false;
}

bool webhook_post(const char *url, const char *json, int cancel_fd, struct error *err)
{
    if (webhook_mask(url) == NULL) {
        return error_set(err, ERROR_INPUT, "it is not an http or https URL");
    }
    CURL *easy = http_client_new();
    CURLM *multi = curl_multi_init();
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    bool ok =
        easy != NULL && multi != NULL && headers != NULL && configure(easy, url, json, headers);
    if (ok) {
        ok = judge(easy, transfer(multi, easy, cancel_fd, err), err);
    } else {
        error_record(err, ERROR_UNAVAILABLE, "libcurl could not be set up");
    }
    curl_easy_cleanup(easy);
    curl_multi_cleanup(multi);
    curl_slist_free_all(headers);
    return ok;
}

#else

bool webhook_check_available(struct error *err)
{
    error_record(err, ERROR_INPUT, "this lockstep was built without libcurl, and sends no alerts");
    return error_hint(err, "install libcurl's headers and build with -DLOCKSTEP_WITH_CURL=ON");
}

bool webhook_post(const char *url, const char *json, int cancel_fd, struct error *err)
{
    (void)url;
    (void)json;
    (void)cancel_fd;
    return webhook_check_available(err);
}

#endif
