#include "base/webhook.h"

#if defined(LOCKSTEP_WITH_CURL) || defined(LOCKSTEP_WITH_CHANNELS) ||                              \
    defined(LOCKSTEP_WITH_WEBHOOKS)

#include "base/http_client.h"

#include <pthread.h>
#include <string.h>
#include <strings.h>

/* Also how often a progress callback runs while nothing moves. */
#define POLL_MS 100

static void start_library(void)
{
    /* If this fails, so does making a handle. */
    (void)curl_global_init(CURL_GLOBAL_DEFAULT);
}

CURL *http_client_new(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    return curl_easy_init();
}

/* A proxy sees all of a plain http request, its token and path too, so the environment's proxy is
 * used only to tunnel https. */
static const char *proxy_for(const char *url)
{
    return strncasecmp(url, "https://", strlen("https://")) == 0 ? NULL : "";
}

bool http_client_aim(CURL *easy, const struct http_peer *peer)
{
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Otherwise giving up waits for a name server that does not answer. */
    (void)curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    /* With no redirects, the first check alone keeps libcurl from its other protocols. */
    return webhook_mask(peer->url) != NULL &&
           curl_easy_setopt(easy, CURLOPT_URL, peer->url) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_PROXY, proxy_for(peer->url)) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, peer->connect_timeout_ms) ==
               CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_USERAGENT, "lockstep") == CURLE_OK &&
           (peer->ca_file == NULL ||
            (curl_easy_setopt(easy, CURLOPT_CAINFO, peer->ca_file) == CURLE_OK &&
             curl_easy_setopt(easy, CURLOPT_CAPATH, NULL) == CURLE_OK));
}

CURLcode http_client_perform(CURLM *multi, CURL *easy, int cancel_fd)
{
    if (curl_multi_add_handle(multi, easy) != CURLM_OK) {
        return CURLE_FAILED_INIT;
    }
    struct curl_waitfd cancel = {.fd = cancel_fd, .events = CURL_WAIT_POLLIN};
    int running = 0;
    CURLMcode code = curl_multi_perform(multi, &running);
    while (code == CURLM_OK && running > 0 && cancel.revents == 0) {
        code = curl_multi_poll(multi, &cancel, 1, POLL_MS, NULL);
        code = code == CURLM_OK ? curl_multi_perform(multi, &running) : code;
    }
    int left = 0;
    const CURLMsg *message = curl_multi_info_read(multi, &left);
    CURLcode unfinished = code == CURLM_OK ? CURLE_ABORTED_BY_CALLBACK : CURLE_FAILED_INIT;
    CURLcode result = message != NULL ? message->data.result : unfinished;
    curl_multi_remove_handle(multi, easy);
    return result;
}

bool http_status_is_transient(long status)
{
    return status >= 500 || status == 408 || status == 429;
}

bool http_failure_is_distrust(CURLcode code)
{
    return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
}

bool http_failure_is_transient(CURLcode code)
{
    return !http_failure_is_distrust(code) && code != CURLE_URL_MALFORMAT &&
           code != CURLE_UNSUPPORTED_PROTOCOL;
}

#endif
