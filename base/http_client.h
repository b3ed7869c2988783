/* How every part of Lockstep uses libcurl. Only for builds that have it. */
#ifndef BASE_HTTP_CLIENT_H
#define BASE_HTTP_CLIENT_H

#include <curl/curl.h>
#include <stdbool.h>

struct http_peer {
    const char *url;
    const char *ca_file; /* NULL to trust the system's authorities. */
    long connect_timeout_ms;
};

/* NULL if libcurl cannot be set up. Safe from any thread. */
CURL *http_client_new(void);

/* Points a handle at a peer whose certificate must be valid, and whose redirects are not followed.
 * False for any URL but an http or https one. */
bool http_client_aim(CURL *easy, const struct http_peer *peer);

/* Like curl_easy_perform, with the connections of `multi`. It is CURLE_ABORTED_BY_CALLBACK as soon
 * as `cancel_fd` is readable. Report a failure with curl_easy_strerror: libcurl's longer message
 * can quote the URL. */
CURLcode http_client_perform(CURLM *multi, CURL *easy, int cancel_fd);

/* Whether the same request may succeed later, after this answer or this failure to get one. */
bool http_status_is_transient(long status);
bool http_failure_is_transient(CURLcode code);

/* Whether the peer's certificate could not be verified. */
bool http_failure_is_distrust(CURLcode code);

#endif
