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

const char *webhook_proxy(const char *url)
{
    return strncasecmp(url, "https://", strlen("https://")) == 0 ? NULL : "";
}

#ifdef LOCKSTEP_WITH_CURL

#include <curl/curl.h>
#include <pthread.h>

#define CONNECT_TIMEOUT_MS 3000L
#define TOTAL_TIMEOUT_MS 5000L
#define POLL_MS 1000

bool webhook_check_available(struct error *err)
{
    (void)err;
    return true;
}

static void start_library(void)
{
    /* If this fails, so does making a handle. */
    (void)curl_global_init(CURL_GLOBAL_DEFAULT);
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
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Otherwise giving up waits for a name server that does not answer. */
    (void)curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    return curl_easy_setopt(easy, CURLOPT_URL, url) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_PROXY, webhook_proxy(url)) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, TOTAL_TIMEOUT_MS) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_USERAGENT, "lockstep") == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_POSTFIELDS, json) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, discard) == CURLE_OK;
}

static bool transfer(CURLM *multi, int cancel_fd, struct error *err)
{
    struct curl_waitfd cancel = {.fd = cancel_fd, .events = CURL_WAIT_POLLIN};
    int running = 0;
    CURLMcode code = curl_multi_perform(multi, &running);
    while (code == CURLM_OK && running > 0 && cancel.revents == 0) {
        code = curl_multi_poll(multi, &cancel, 1, POLL_MS, NULL);
        code = code == CURLM_OK ? curl_multi_perform(multi, &running) : code;
    }
    if (code != CURLM_OK) {
        return error_set(err, ERROR_UNAVAILABLE, "%s", curl_multi_strerror(code));
    }
    int left = 0;
    const CURLMsg *message = curl_multi_info_read(multi, &left);
    if (message == NULL) {
        return error_set(err, ERROR_UNAVAILABLE, "it was cancelled");
    }
    /* Not libcurl's longer message, which can quote the URL. */
    return message->data.result == CURLE_OK ||
           error_set(err, ERROR_UNAVAILABLE, "%s", curl_easy_strerror(message->data.result));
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
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* With no redirects, this check alone keeps libcurl from its other protocols. */
    if (webhook_mask(url) == NULL) {
        return error_set(err, ERROR_INPUT, "it is not an http or https URL");
    }
    pthread_once(&once, start_library);
    CURL *easy = curl_easy_init();
    CURLM *multi = curl_multi_init();
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    bool ok = easy != NULL && multi != NULL && headers != NULL &&
              configure(easy, url, json, headers) && curl_multi_add_handle(multi, easy) == CURLM_OK;
    if (ok) {
        ok = judge(easy, transfer(multi, cancel_fd, err), err);
        curl_multi_remove_handle(multi, easy);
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
